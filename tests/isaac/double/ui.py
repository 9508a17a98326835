"""`omni.ui`, with only the keywords and properties that the real widgets have."""

from types import SimpleNamespace

_open = []
Type = SimpleNamespace(LINE="line")


class Widget:
    properties = ("width", "height", "visible", "enabled", "tooltip", "style")

    def __init__(self, **keywords):
        vars(self).update(children=[], visible=True, enabled=True)
        for name, value in keywords.items():
            setattr(self, name, value)
        _open[-1].adopt(self)

    def __setattr__(self, name, value):
        assert name in self.properties, f"{type(self).__name__} has no {name}"
        assert name not in ("visible", "enabled") or type(value) is bool
        assert name != "text" or type(value) is str
        vars(self)[name] = value

    def shown(self):
        """Itself and all inside it, unless hidden."""
        if not self.visible:
            return []
        return [self, *(widget for child in self.children for widget in child.shown())]


class Stack(Widget):
    properties = (*Widget.properties, "spacing")

    def __enter__(self):
        _open.append(self)  # It returns None, as the real one does.

    def __exit__(self, *_):
        _open.pop()

    def adopt(self, child):
        self.children.append(child)


HStack = VStack = Stack


class ScrollingFrame(Stack):
    properties = Widget.properties

    def adopt(self, child):
        self.children[:] = [child]  # A frame holds one widget.


class CollapsableFrame(ScrollingFrame):
    properties = (*Widget.properties, "title", "collapsed")

    def __init__(self, title, **keywords):
        super().__init__(title=title, **keywords)


class Label(Widget):
    properties = (*Widget.properties, "text", "word_wrap")

    def __init__(self, text, **keywords):
        super().__init__(text=text, **keywords)


class Button(Label):
    properties = (*Widget.properties, "text", "clicked_fn")


class Model:
    def __init__(self, value):
        self.value = value

    def set_value(self, value):
        assert type(value) is type(self.value)
        self.value = value

    as_string = as_int = as_bool = property(lambda self: self.value)


class StringField(Widget):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        vars(self)["model"] = Model("")


class CheckBox(Widget):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        vars(self)["model"] = Model(False)


class ComboBox(Widget):
    def __init__(self, index, *labels):
        super().__init__()
        chosen = Model(index)
        vars(self).update(labels=labels, model=SimpleNamespace(get_item_value_model=lambda: chosen))


class Plot(Widget):
    properties = (*Widget.properties, "scale_min", "scale_max")

    def __init__(self, kind, low, high, *values, **keywords):
        super().__init__(scale_min=low, scale_max=high, **keywords)
        self.set_data(*values)

    def set_data(self, *values):
        assert all(isinstance(value, float) for value in values)
        vars(self)["values"] = values


class Window:
    """Subclassed with a list of the `existing` ones. The methods after `destroy` are the user."""

    existing = None

    def __init__(self, title, *, width, height, visible):
        self.title, self.visible = title, visible
        with_no_parent = SimpleNamespace(adopt=lambda child: None)
        _open.append(with_no_parent)
        self.frame = ScrollingFrame()
        _open.pop()
        self.existing.append(self)

    def destroy(self):
        self.frame.children.clear()
        self.existing.remove(self)

    @property
    def text(self):
        return "\n".join(widget.text for widget in self.frame.shown() if type(widget) is Label)

    def find(self, kind, text=None):
        found = [widget for widget in self.frame.shown() if type(widget) is kind]
        return [widget for widget in found if text is None or widget.text == text]

    def beside(self, label):
        """The other widgets in a label's row."""
        (named,) = self.find(Label, label)
        (row,) = [widget for widget in self.frame.shown() if named in widget.children]
        return [widget for widget in row.children if widget is not named]

    def can_click(self, text):
        return any(button.enabled for button in self.find(Button, text))

    def click(self, text):
        assert self.can_click(text), f"{text} is hidden or disabled; the window says:\n{self.text}"
        self.find(Button, text)[0].clicked_fn()

    def enter(self, label, value):
        widget = self.beside(label)[0]
        if isinstance(widget, ComboBox):
            widget.model.get_item_value_model().set_value(widget.labels.index(value))
        else:
            widget.model.set_value(value if isinstance(value, bool) else str(value))

    def value(self, label):
        return self.beside(label)[0].text
