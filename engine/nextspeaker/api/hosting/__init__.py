"""The seam for hosts: all that a program around an engine may use, beyond the public API.

Our server and command line import nothing else of the engine, and `make lint` holds them to that.
It is not public: it may change with any release. It is in parts, so that a command pays only
for the imports that it needs.

- This module: wording errors, showing text safely, and reading a host's own keys of the config.
- `graphs`: loading and drawing graphs, with no engine.
- `transcripts`: showing and exporting what was said.
- `archive`: reading a store, with no engine.
- `batches`: reading a file of rows for a graph, with no engine.
- `probing`: finding out what a model server can do.
- `knowledge`: finding the files that can be documents, with no engine.
- `testing`: running test cases, and making one of a conversation.
- `serving`: serving an open engine.
- `visits`: speaking and listening through one seat, for a door in another protocol.
- `fetching`: making an HTTP request of its own.
- `inbox`: counts, first words and news of changes, for a list of conversations.
- `traffic`: a graph's versions, and the edges that its conversations took.
- `sync`: making a facade with no `await`, as SyncEngine is.
- `waits`: each thing that a conversation waits for, for a host that asks people itself.
"""

from nextspeaker.authoring.config.file import ConfigFile, ConfigSource, check_variable_name
from nextspeaker.authoring.config.schema import DEFAULT_STORE, engine_config
from nextspeaker.authoring.documents.fields import Count, Duration, OneOrMany
from nextspeaker.authoring.documents.report import Report
from nextspeaker.base.extras import needing
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.json_values import json_value, plain_data, value_as_text
from nextspeaker.base.section import Section, layered
from nextspeaker.base.suggestions import listed, suggest
from nextspeaker.base.text import counted, excerpt, printable, quoted, well_formed
from nextspeaker.base.urls import is_web_address
from nextspeaker.conversation.state import DEFAULT_TENANT
from nextspeaker.plan.names import name_key, seat_among

__all__ = [
    "DEFAULT_STORE",
    "DEFAULT_TENANT",
    "ConfigFile",
    "ConfigSource",
    "Count",
    "Duration",
    "InputLimits",
    "OneOrMany",
    "Report",
    "Section",
    "check_variable_name",
    "counted",
    "engine_config",
    "excerpt",
    "is_web_address",
    "json_value",
    "layered",
    "listed",
    "name_key",
    "needing",
    "plain_data",
    "printable",
    "quoted",
    "seat_among",
    "suggest",
    "value_as_text",
    "well_formed",
]
