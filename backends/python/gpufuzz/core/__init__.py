"""What all Python workers share. It is not a public interface; see gpufuzz.kit for that."""
