"""The language server. It keeps the editor's documents and the last results; a worker process does the checking."""
