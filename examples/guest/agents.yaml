# Claude Code does the work, and opencode judges it. Save this with: missionlog agents apply agents.yaml
name: second-opinion
acp: claude-code
roles:
  evaluator: {acp: opencode}
