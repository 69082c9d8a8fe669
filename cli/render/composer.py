"""The prompt at which a chat message is typed or pasted."""

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent


def composer() -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    @keys.add("c-j")
    def add_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        if event.current_buffer.document.text_before_cursor.endswith("\\"):
            event.current_buffer.delete_before_cursor()
            add_line(event)
        else:
            event.current_buffer.validate_and_handle()

    return PromptSession(multiline=True, key_bindings=keys)
