"""Active learning behind the page of `ner-app label`.

The server's process has the `pool` of texts and the `answers` so far, and its `project` decides
which text comes next. It holds no model. A child process, the `worker`, runs the `rounds`: in each,
the `learner` trains a model, which then ranks the pool and adds a point to the `curve`.
"""
