"""The HTTP service: one ASGI application, which holds the engine.

api/        checks a request, and turns it into a `Job`
replica/    answers jobs, and follows the models and tasks as they change
app.py      the Ray Serve deployment round those two, which know nothing of Ray
server.py   `backmodel serve`, which runs that deployment in the foreground
"""
