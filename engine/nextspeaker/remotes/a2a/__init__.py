"""An A2A 1.0 agent as a speaker, over JSON-RPC. Only this folder needs the `a2a` extra.

It uses the SDK's types but not its client, which reads answers of any size.
"""
