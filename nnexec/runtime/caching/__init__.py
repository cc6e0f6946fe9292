"""The compilation cache. docs/deployment.md says what it promises."""
