"""The HTTP front end: routes, access control, the dispatcher and the page."""
