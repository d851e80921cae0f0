"""A person's clone of a repository, and the manifests in it."""

import subprocess

from tests.support.environment import clean_environment

MANIFEST = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  namespace: shop
spec:
  template:
    spec:
      containers:
        - name: app
          image: example/app:1
          resources:
            requests:
              cpu: 500m  # from the load test
              memory: 512Mi
"""
FILES = {f"apps/shop/{name}.yaml": MANIFEST.format(name=name) for name in ("web", "api")}


class Checkout:
    def __init__(self, folder, url, files=FILES):
        self.folder, self._url = folder, str(url)
        folder.mkdir()
        self.git("init", "--initial-branch=main")
        self.write(files)
        self.push()

    def git(self, *arguments):
        person = ["-c", "user.name=Reviewer", "-c", "user.email=reviewer@example.com"]
        options = {"cwd": self.folder, "env": clean_environment(self.folder), "capture_output": True, "text": True}
        done = subprocess.run(["git", *person, *arguments], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def switch(self, branch):
        self.git("fetch", self._url, branch)
        self.git("checkout", "--detach", "FETCH_HEAD")

    def push(self, branch="main", *, amend=False):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", *(["--amend", "--no-edit"] if amend else ["--message=Change"]))
        self.git("push", "--force", self._url, f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", "HEAD")

    def change(self, branch, name, old, new, **options):
        self.switch(branch)
        self.change_here(name, old, new)
        return self.push(branch, **options)

    def change_here(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def read(self, branch, name):
        self.switch(branch)
        return (self.folder / name).read_text()

    def branches(self):
        lines = self.git("ls-remote", "--heads", self._url).splitlines()
        return {line.split()[1].removeprefix("refs/heads/"): line.split()[0] for line in lines}


def bare(folder):
    command = ["git", "init", "--quiet", "--bare", "--initial-branch=main", folder]
    subprocess.run(command, env=clean_environment(folder), check=True)
    return folder
