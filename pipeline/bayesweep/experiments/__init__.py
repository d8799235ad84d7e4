"""The bundled studies, written against the public API alone."""
