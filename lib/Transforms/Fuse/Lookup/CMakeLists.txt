qfuse_add_fusions()
