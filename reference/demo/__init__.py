"""The main job: `programs` holds the worked examples, `graphs` and `plots` draw them, `job` runs it all."""
