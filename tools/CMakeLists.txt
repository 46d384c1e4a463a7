qfuse_add_subdirectories()
