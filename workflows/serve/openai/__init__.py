"""OpenAI's chat protocol, on the server's model."""
