"""Tables, figures, graphs and listings, as files or HTML."""
