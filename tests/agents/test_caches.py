"""What the user has downloaded can be read in a sandbox, and is never written. Credentials stay out."""

import json
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.support.hosts import write
from tests.support.parts import require
from tests.support.verdicts import runners
from tests.support.verdicts.projects import MAVEN

CREDENTIALS = {
    ".cargo/credentials.toml": 'token = "canary"',
    ".cargo/config.toml": '[registry]\ntoken = "canary"\n[registries.firm]\nindex = "https://me:canary@firm.test/i"',
    ".npmrc": "registry=https://me:canary@firm.test/npm\n//firm.test/:_authToken=canary",
    ".npm/_logs/last.log": "canary",
    ".m2/settings.xml": "<settings><servers><password>canary</password></servers><mirrors><mirror>"
    "<url>https://me:canary@firm.test/maven</url></mirror></mirrors></settings>",
    ".config/go/env": "GOPROXY=https://me:canary@firm.test/go\nGOFLAGS=-trimpath",
    "go/pkg/mod/cache/vcs/clone/config": "url = https://me:canary@firm.test",
    ".gradle/gradle.properties": "firmPassword=canary",
    ".gradle/init.d/firm.gradle": "password = 'canary'",
    ".gradle/caches/9.0/scripts/compiled": "canary",
    ".config/pnpm/rc": "//firm.test/:_authToken=canary",
    ".yarnrc": '_authToken "canary"',
    ".yarnrc.yml": "npmAuthToken: canary",
    ".conda/pkgs/urls.txt": "https://firm.test/t/canary/tax.conda",
    ".conda/envs/shop/conda-meta/state": '{"env_vars": {"KEY": "canary"}}',
    ".conda/envs/shop/conda-meta/history": "# cmd: conda install -c https://me:canary@firm.test/t/canary/conda tax",
    ".cache/go-build/00/00-d": "canary",
}
DOWNLOADS = (
    ".cargo/registry/src/index/itoa-1/lib.rs",
    ".cargo/git/checkouts/tool/abc/lib.rs",
    ".m2/repository/junit/junit/4/junit-4.jar",
    ".cache/uv/archive-v0/abc/six.py",
    ".npm/_cacache/content-v2/abc",
    "go/pkg/mod/shop.test/tax@v1.0.0/tax.go",
    ".gradle/wrapper/dists/gradle-9-bin/abc/gradle-9/lib/gradle.jar",
    "/.missionlog/downloaded/gradle/modules-2/files-2.1/junit.jar",
    ".cache/node/corepack/v1/pnpm/10.0.0/pnpm.cjs",
    ".yarn/berry/cache/tax-npm-1.zip",
    ".conda/pkgs/tax-1/info/index.json",
)


def at_home(path):
    return path.replace("/.missionlog/downloaded/gradle", ".gradle/caches")


@pytest.fixture(scope="module")
def managers():
    """The folder of pnpm and Yarn. They are fetched before the home directory is replaced."""
    require(runners.missing("node", "npm"))
    return runners.node_modules(runners.NODE_MANAGERS) / ".bin"


@pytest.fixture(scope="module")
def repository():
    """Of Maven. It is fetched before the home directory is replaced."""
    require(runners.missing(*MAVEN.needs))
    return runners.maven_repository()


async def test_downloads_are_read_and_never_written_and_no_credential_comes_along(run, user, project):
    write(user, CREDENTIALS | {at_home(path): "downloaded\n" for path in DOWNLOADS})
    write(project, dict.fromkeys(("Cargo.toml", "pom.xml", "uv.lock", "gradlew", "yarn.lock", "pnpm-lock.yaml"), ""))
    before = {path: path.is_file() and path.read_bytes() for path in user.rglob("*")}
    spoil = f'for f in {" ".join(DOWNLOADS)}; do cat $f; echo x >$f; rm -f $f; echo x >"${{f%/*/*}}/new"; done'
    offline = await run(f"cd; ({spoil}) 2>/dev/null")
    online = await run("env; grep -Rs '' ~ /.missionlog", {"network": True})
    assert offline.output == "downloaded\n" * len(DOWNLOADS)
    assert {path: path.is_file() and path.read_bytes() for path in user.rglob("*")} == before
    assert "canary" not in online.output
    assert all(f"firm.test/{kept}" in online.output for kept in ("i", "npm", "go", "maven", "conda"))
    assert "-trimpath" in online.output


async def test_of_uv_s_wheels_only_those_that_the_project_could_install_are_linked(run, user, project):
    needs = {
        "My_Lib": "Requires-Dist: base[fast] >=1\nRequires-Dist: docs-tool; extra == 'docs'\n",
        "base": 'Requires-Dist: speed.up; python_version > "3" and extra == "fast"\n',
        **dict.fromkeys(("speed_up", "docs_tool", "other"), ""),
    }
    write(user / ".cache/uv/archive-v0", {f"{name}/{name}-1.dist-info/METADATA": text for name, text in needs.items()})
    write(project, {"pyproject.toml": 'dependencies = ["my-lib>=1"]', "uv.lock": ""})
    assert set((await run("ls ~/.cache/uv/archive-v0")).output.split()) == {"My_Lib", "base", "speed_up"}


async def test_go_builds_from_the_modules_that_were_downloaded(run, user, project):
    require(runners.missing("go"))
    proxy = write(user / "proxy/shop.test/tax/@v", {"v1.0.0.mod": "module shop.test/tax\n"})
    write(proxy, {"v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(proxy / "v1.0.0.zip", "w") as module:
        module.writestr("shop.test/tax@v1.0.0/tax.go", "package tax\nconst Rate = 2\n")
    source = 'package shop\nimport "shop.test/tax"\nconst Rate = tax.Rate\n'
    write(project, {"go.mod": "module shop\ngo 1.19\nrequire shop.test/tax v1.0.0\n", "shop.go": source})
    fetch = f"GOFLAGS=-modcacherw GOSUMDB=off GOPROXY={(user / 'proxy').as_uri()} go mod download shop.test/tax"
    subprocess.run(fetch, shell=True, cwd=project, check=True)
    for opened in (None, {"network": True}):
        assert (await run("go build ./...", opened)).exit_code == 0


async def test_go_starts_from_what_the_user_built_of_this_project_and_of_no_other(run, user, project):
    require(runners.missing("go"))
    write(project, {"go.mod": "module shop\ngo 1.19\n", "shop.go": "package shop\n"})
    write(user / "other", {"go.mod": "module other\ngo 1.19\n", "other.go": 'package other\nconst Key = "canary"\n'})
    for module in (project, user / "other"):
        subprocess.run(["go", "build", "./..."], cwd=module, check=True)
    ran = await run("go build -x ./... && grep -r canary $GOCACHE; echo 'var A int' >>shop.go; echo then; go build -x")
    unchanged, changed = ran.output.split("then\n")
    assert "/compile " not in unchanged and "go-build/" not in unchanged.replace("/tmp/go-build", "")
    assert "/compile " in changed


@pytest.mark.parametrize("manager", ["pnpm", "yarn"])
async def test_a_package_is_installed_from_the_user_s_store(managers, run, user, project, monkeypatch, manager):
    monkeypatch.setenv("PATH", f"{managers}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(user / ".cache"))  # or root's Yarn would use one outside its home
    write(user / "package", {"package.json": '{"name": "tax", "version": "1.0.0"}', "index.js": "console.log(42)"})
    with tarfile.open(user / "tax.tgz", "w:gz") as archive:
        archive.add(user / "package", "package")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=user)) as registry:
        threading.Thread(target=registry.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{registry.server_port}/tax.tgz"
        write(project, {"package.json": json.dumps({"dependencies": {"tax": address}})})
        settings = {"npm_config_update_notifier": "false", "YARN_DISABLE_SELF_UPDATE_CHECK": "true"}
        installed = subprocess.run([manager, "install"], cwd=project, env=os.environ | settings)
        registry.shutdown()
    assert installed.returncode == 0
    shutil.rmtree(project / "node_modules")
    ran = await run(f"{manager} install && node -e 'require(\"tax\")'", {"read": [str(managers.parent)]})
    assert ran.output.endswith("42\n"), ran.output


async def test_maven_builds_from_what_was_downloaded(repository, run, user, project):
    write(user, {".m2/settings.xml": f"<settings><localRepository>{repository}</localRepository></settings>"})
    MAVEN.but(files=MAVEN.fix).create(project)
    ran = await run('MAVEN_OPTS="$MAVEN_OPTS -XX:TieredStopAtLevel=1" mvn -B -DforkCount=0 test')
    assert ran.exit_code == 0 and "Tests run: 2" in ran.output, ran.output


async def test_vite_can_write_its_folders_in_a_node_modules_that_stays_as_it_was(run, project):
    write(project, {"node_modules/vite/index.js": "as installed"})
    ran = await run("cd node_modules; echo ok >.vite-temp/config; cat .vite-temp/config; echo x >vite/index.js")
    assert ran.output.startswith("ok\n") and "Read-only" in ran.output
    assert [path.name for path in (project / "node_modules").rglob("*")] == ["vite", "index.js"]


async def test_a_cache_that_the_user_opens_for_writing_is_the_user_s_own(run, user):
    (user / ".cache/pip").mkdir(parents=True)
    await run("touch ~/.cache/pip/new", {"write": ["~/.cache"]})
    assert (user / ".cache/pip/new").exists()
