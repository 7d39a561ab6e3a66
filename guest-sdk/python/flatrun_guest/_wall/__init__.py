"""The sandbox wall. Only this package knows how the host calls and answers."""
