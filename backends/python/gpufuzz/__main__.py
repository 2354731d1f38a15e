"""`python -m gpufuzz` is the command `gpufuzz`."""

from gpufuzz.commands import gpufuzz

gpufuzz()
