"""Web pages, and the bodies of mails."""
