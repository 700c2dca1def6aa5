"""`nextspeaker batch`: one conversation for each row of a file.

`input_file` reads rows, and `ledger` matches them with the results of earlier runs. `scheduler` has
`conversations` run those that are due, and `output_file` keeps the results.

A row is known by what it says and not by its place, so the input may be edited between runs. Its
conversation's id follows from that, so a run finds what an earlier one left in the store. This is
why a result that is lost with its process costs nothing to get again.
"""
