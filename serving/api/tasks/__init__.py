"""The routes under /v1/tasks. They read and edit the store, with no model."""
