"""The work behind the routes, as durable tasks."""
