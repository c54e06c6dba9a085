from workflows.cli.label import main
from workflows.cli.shared.command import run

if __name__ == "__main__":
    run(main)
