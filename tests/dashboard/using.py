"""The page, as a person finds things on it."""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def section(page, name):
    return page.get_by_role("region", name=name, exact=True)


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def heading(page):
    return page.get_by_role("heading", level=1)


def badge(page):
    return page.locator(".mission-head .badge")


def rows(page):
    return page.locator("a.row > strong")


def fact(within, name):
    return within.locator(f"dt:text-is('{name}') + dd")


def form(page):
    return page.locator("dialog.form")


def send_form(page, confirm, **fields):
    """Fills in the open form by its labels, and waits for it to be accepted."""
    for label, value in fields.items():
        form(page).get_by_label(label.replace("_", " "), exact=True).fill(value)
    button(form(page), confirm).click()
    form(page).wait_for(state="detached")


def go(page, fragment):
    page.evaluate("fragment => location.hash = fragment", fragment)


def lose_the_answer(route):
    route.fetch()
    route.abort()
