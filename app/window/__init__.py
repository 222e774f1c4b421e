"""The desktop window. `worker` tracks on its own thread; the rest only shows what it finds."""
