"""Each family of operations' own file: its forms, parameters and shape rule."""
