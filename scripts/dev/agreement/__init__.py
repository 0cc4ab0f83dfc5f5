"""The parts of check_agreement.py. Each works in the current folder, which starts empty."""

import subprocess


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
