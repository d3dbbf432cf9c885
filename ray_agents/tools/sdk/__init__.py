"""The SDK that scripts call. `prelude` is its face in the sandbox, and `calls` is where the calls arrive."""
