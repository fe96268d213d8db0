"""Generates the settings page: `python -m modstream.settings_page > docs/settings.md`."""

from modstream.flags import shown_default
from stream.settings import GROUPS, SECRETS

INTRODUCTION = """\
# Settings

<!-- Generated: python -m modstream.settings_page > docs/settings.md -->

A setting can be given in three ways. The first that is present wins.

| way | example |
|---|---|
| a flag | `--kafka-bootstrap kafka:9092` |
| the environment | `MODSTREAM_KAFKA_BOOTSTRAP=kafka:9092` |
| a TOML file, named by `--config` or `MODSTREAM_CONFIG` | `kafka_bootstrap = "kafka:9092"` |

- The file has no sections, and a key that is not a setting is an error. Relative paths start from the
  working directory.
- A list is a TOML array, or has commas between its items. An empty variable counts as unset.
- A variable that is one letter away from a setting is an error.
- A command has flags for the settings that it uses: see its `--help`.
- Passwords have no flag, because any user of a machine can read a command line. No error shows one.
- [Events](events.md) has examples of the field settings.
"""


def settings_page() -> str:
    lines = [INTRODUCTION]
    for group in GROUPS:
        lines += [f"## {group.__doc__}", "", "| setting | default | meaning |", "|---|---|---|"]
        for name, field in group.model_fields.items():
            default = f"`{shown}`" if (shown := shown_default(field)) else ""
            note = " No flag." if name in SECRETS else ""
            lines.append(f"| `{name}` | {default} | {field.description}{note} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(settings_page(), end="")
