"""Decision trees: growing them on binned rows, then scoring and explaining raw ones."""
