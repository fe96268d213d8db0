"""Ways to run modstream. Not part of the installed package."""
