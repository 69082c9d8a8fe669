"""Node, with its own runner, Jest and Vitest."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator

from missionlog.agents.ecosystems import mixed, node_reporters, reports, untrusted
from missionlog.agents.ecosystems.ecosystem import (
    INSIDE_TESTS,
    Change,
    Ecosystem,
    Finding,
    Reach,
    Read,
    Restored,
    Setting,
    quoted,
)
from missionlog.agents.ecosystems.needs import Cache, Needs, Project, text_at, without_passwords

_RUNNERS = {"node": "node --test", "jest": "jest", "vitest": "vitest"}
_LOADS = re.compile(r"""\b(?:setupFiles\w*|globalSetup|testEnvironment|testRunner)["']?\s*:\s*(\[[^\]]*|.[^,}]*)""")
_RUNNER_KEYS = ("jest", "vitest", "mocha", "ava", "tap", "c8", "nyc", "babel", "config", "eslintConfig", "prettier")

# Node wants as many destinations as reporters, and uses its default reporter only if none is named.
_SHIM = """
preload={preload}
case $NODE_OPTIONS in *"$preload"*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS $preload" ;; esac
testing= reporters=0 destinations=0 previous=
for word in $NODE_OPTIONS "$@"; do
    case $word in
        --test) testing=1 ;;
        --test-reporter|--test-reporter=*) reporters=$((reporters + 1)) ;;
        --test-reporter-destination*) destinations=$((destinations + 1)) ;;
    esac
done
for word; do  # what follows the script is the script's own
    case $previous in --test-*=*) ;; -r|--require|--import|--loader|--test-*) previous=; continue ;; esac
    case $word in
        --test) break ;;
        -*) previous=$word ;;
        *[./_-]test.*js|test.*js|test/*js|tests/*js) testing=1; break ;;
        *) testing=; break ;;
    esac
done
if [ -n "$testing" ] && usual=$("$real" -p 'process.allowedNodeEnvironmentFlags.has("--test-reporter")
        ? (parseInt(process.versions.node) >= 23 ? "spec" : "tap") : process.exit(1)'); then
    export {inside}=1
    set -- --test-reporter={reporter} --test-reporter-destination=stdout "$@"
    case $reporters,$destinations in
        0,0) set -- --test-reporter="$usual" --test-reporter-destination=stdout "$@" ;;
        1,0) set -- --test-reporter-destination=stdout "$@" ;;
    esac
fi"""
# The packages that write inside node_modules, and the folders that they make there.
_WRITE_IN_MODULES = {
    **dict.fromkeys(("vite", "vitest"), (".vite", ".vite-temp", ".vitest", ".tmp")),
    **dict.fromkeys(("nyc", "ava", "webpack"), (".cache",)),
}


def _prepare(setting: Setting) -> dict[str, str]:
    """The shim covers a script that sets NODE_OPTIONS itself, and the variable one that goes round PATH."""
    for runner in _RUNNERS:
        setting.folder(runner)
    paths = {name: setting.write(f"javascript/{name}", text) for name, text in node_reporters.FILES.items()}
    preload = f"--require {json.dumps(str(paths['preload.cjs']), ensure_ascii=False)}"
    setting.shim(
        "node", _SHIM.format(preload=shlex.quote(preload), reporter=quoted(paths["node.cjs"]), inside=INSIDE_TESTS)
    )
    return {"NODE_OPTIONS": f"{setting.variables.get('NODE_OPTIONS', '')} {preload}".strip()}


def _read(setting: Setting) -> Iterator[Finding]:
    for runner in _RUNNERS:
        yield from reports.read_lines(setting, runner)


def _restore(change: Change, reach: Reach) -> Restored | None:
    if change.file.name == "package.json":
        return mixed.restore_json(change, _revert_package) if change.before and change.after else None
    if change.file.name.startswith("vite.config.") and reach.mentions(r"\bvitest\b"):
        return Restored(change.before)
    return None


def _setup_files(read: Read) -> Iterator[str]:
    kinds = ("js", "cjs", "mjs", "ts", "mts", "json")
    names = ["package.json", *(f"{tool}.config.{kind}" for tool in ("jest", "vitest", "vite") for kind in kinds)]
    for value in _LOADS.findall("\n".join(untrusted.text_of(read(name)) for name in names)):
        for path in re.findall(r"[\w./-]+", value.replace("<rootDir>", ".")):
            yield from (posixpath.normpath(path) + suffix for suffix in ("", ".js", ".ts"))


def _revert_package(old: mixed.Table, new: mixed.Table) -> None:
    """A new script is work, unless npm would run it before or after an old one."""
    for key in _RUNNER_KEYS:
        mixed.put_back(old, new, key)
    scripts = {name for name, text in old.get("scripts", {}).items() if "no test specified" not in text}
    for name in {*scripts, *new.get("scripts", {})}:
        if name in scripts or re.sub("^(pre|post)", "", name) in scripts:
            mixed.put_back(old, new, "scripts", name)


def _needs(project: Project) -> Needs:
    """npm files what it has downloaded under the registry's address, so that much of .npmrc is shown."""
    npm, npmrc = project.place("npm_config_cache", project.home / ".npm"), project.home / ".npmrc"
    registries = "".join(re.findall(r"(?m)^(?:@[\w.-]+:)?registry *=.*\n", text_at(npmrc) + "\n"))
    only_reads = project.is_offline and (npm / "_cacache").is_dir()
    variables = {"npm_config_cache": str(npm), "npm_config_update_notifier": "false"}
    installed = {path: source for path, source in project.read_only.items() if path.name == "node_modules"}
    tools = [tool for tool in _WRITE_IN_MODULES if any((source / tool).exists() for source in installed.values())]
    return Needs(
        read=[npm / "_cacache"],
        caches=() if only_reads else [Cache("npm", npm)],
        settings={npmrc: without_passwords(registries)} if registries else {},
        variables=variables | ({"npm_config_offline": "true"} if project.is_offline else {}),
        written_inside=sorted(
            {path / name for path in installed for tool in tools for name in _WRITE_IN_MODULES[tool]}
        ),
    )


NODE = Ecosystem(
    runners=_RUNNERS,
    prepare=_prepare,
    read=_read,
    used_by=r"\b(node|npm|npx|yarn|pnpm|bun|jest|vitest|mocha|tsx)\b",
    tested_by=r"\b(jest|vitest|mocha|ava|jasmine|(npm|yarn|pnpm) +((run|-\S+) +){0,4}(t|test))\b|\s--test\b",
    test_files=(
        "**/{*.test,*.spec,*_test,*-test,test-*,test}.{js,cjs,mjs,jsx,ts,cts,mts,tsx}",
        "**/__mocks__/**",
        "**/{setupTests,setup-tests,test-setup,testSetup}.*",
    ),
    settings=(
        "**/{.npmrc,.yarnrc,.yarnrc.yml,.pnpmfile.cjs,node.config.json}",
        "**/.yarn/{releases,plugins}/**",
        "**/{jest,vitest}[.-]{config,setup,workspace,preset}*",
        "**/{.mocharc*,.babelrc*,babel.config.*,.swcrc,.c8rc*,.nycrc*}",
        "**/node_modules/.bin/{node,npm,npx,jest,vitest,sh}",
    ),
    hooks=_setup_files,
    restore=_restore,
    build_output=("**/node_modules/{.cache,.vite,.vitest}", "**/*.tsbuildinfo"),
    needs=_needs,
    dependency_files=("**/{package.json,package-lock.json,npm-shrinkwrap.json,yarn.lock,pnpm-*.yaml,bun.lock}",),
)
