"""Why a model answers as it does, and how far its features tell the classes apart."""
