"""The guests that are built in, each as a profile's `acp` would give it.

None reads the project's own settings where it can be told not to: a worker could write those, and they could approve
calls or instruct an evaluator.
"""

from typing import Any

_DAY_MS = "86400000"  # the gateway may hold a call, and sends a reply only when it is whole

_CLAUDE_CODE = {
    "command": ["claude-agent-acp"],
    "install": "npm install --global @agentclientprotocol/claude-agent-acp (with Node 22 or later)",
    "variables": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
    "gateway_variables": {
        "ANTHROPIC_MODEL": "${model}",
        "ANTHROPIC_DEFAULT_OPUS_MODEL": "${model}",
        "ANTHROPIC_DEFAULT_SONNET_MODEL": "${model}",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL": "${small_model}",
        "API_TIMEOUT_MS": _DAY_MS,
        "CLAUDE_STREAM_IDLE_TIMEOUT_MS": _DAY_MS,
    },
    "mode": "default",  # the one in which it asks
    "session": {
        "claudeCode": {
            "options": {
                "settingSources": [],
                "strictMcpConfig": True,
                "disallowedTools": ["EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"],
                "settings": {"permissions": {"ask": ["Bash", "Read", "Edit", "Write", "Glob", "Grep"]}},
            }
        }
    },
}

_OPENCODE = {
    "command": ["opencode", "acp"],
    "install": "npm install --global opencode-ai",
    "variables": {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_CLAUDE_CODE": "1",
        "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_PERMISSION": dict.fromkeys(("bash", "read", "edit", "glob", "grep", "webfetch"), "ask"),
    },
    "gateway_variables": {
        "OPENCODE_CONFIG_CONTENT": {
            "model": "anthropic/${model}",
            "small_model": "anthropic/${small_model}",
            "enabled_providers": ["anthropic"],
            "snapshot": False,  # missionlog records the changes
            "provider": {
                "anthropic": {
                    "options": {"baseURL": "${gateway}/v1", "timeout": False},
                    "models": {"${model}": {}, "${small_model}": {}},
                }
            },
        }
    },
}

_CODEX = {
    "command": ["codex-acp"],
    "install": "npm install --global @agentclientprotocol/codex-acp",
    "env": ["CODEX_API_KEY", "OPENAI_API_KEY"],
    "variables": {
        "NO_BROWSER": "1",
        "DEFAULT_AUTH_REQUEST": {"methodId": "api-key"},
        "CODEX_CONFIG": {
            "web_search": "disabled",  # its provider would run it, beyond the sandbox's reach
            "projects": {"${directory}": {"trust_level": "untrusted"}},
        },
    },
    "mode": "agent-full-access",  # its own sandbox cannot start inside another
    "asks": False,
    "sign_in": {
        "files": ["~/.codex/auth.json"],
        "hosts": ["api.openai.com", "auth.openai.com", "chatgpt.com"],
        "reports_cost": False,
    },
}

_GEMINI = {
    "command": ["gemini", "--acp"],
    "install": "npm install --global @google/gemini-cli",
    "env": ["GEMINI_API_KEY"],
    "variables": {"NO_BROWSER": "1"},
    "sign_in": {"hosts": ["generativelanguage.googleapis.com"], "reports_cost": False},
}

KNOWN_GUESTS: dict[str, dict[str, Any]] = {
    "claude-code": _CLAUDE_CODE,
    "opencode": _OPENCODE,
    "codex": _CODEX,
    "gemini": _GEMINI,
}
