"""A frozen BERT with plug-ins in its layers and heads for each skill, which `hat` and `ctr` build on."""
