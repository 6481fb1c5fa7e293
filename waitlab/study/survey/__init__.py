"""A survey of shipped code: a row for each distinct kernel, and what can be concluded from the rows.

`kernel` measures one kernel, and is all that a worker imports. `running` measures those of a package and adds
`trials` of the thresholds. `results` holds and saves the tables. `questions` and `thresholds` draw the
conclusions, with the statistics of `votes`.
"""
