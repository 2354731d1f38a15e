"""The Python side of gpufuzz: its workers, the kit for further ones, and the pytest plugin."""
