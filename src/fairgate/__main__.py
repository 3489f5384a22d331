from fairgate.cli import start

start()
