"""The routes, by what they are about. A new module is listed in serve/app.py."""
