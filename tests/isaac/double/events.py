"""Kit's event streams and timeline."""

import weakref
from enum import IntEnum


class Subscription:
    """Dropping it unsubscribes."""

    def __init__(self, event, function):
        self.event, self.function = event, function


class Bus:
    """As in Kit, an exception in a listener is logged, and everything carries on."""

    def __init__(self, errors):
        self._errors, self._handles = errors, []

    @property
    def live(self):
        self._handles = [handle for handle in self._handles if handle() is not None]
        return [handle().event for handle in self._handles]

    def subscribe(self, event, function):
        subscription = Subscription(event, function)
        self._handles.append(weakref.ref(subscription))
        return subscription

    def observe_event(self, *, event_name, on_event, observer_name):
        return self.subscribe(event_name, on_event)

    def create_subscription_to_pop_by_type(self, event_type, fn):
        assert type(event_type) is int
        return self.subscribe(event_type, fn)

    def send(self, event, *arguments):
        for handle in list(self._handles):
            if (subscription := handle()) is not None and subscription.event == event:
                try:
                    subscription.function(*arguments or [None])
                except Exception as error:
                    self._errors.append(error)


class TimelineEventType(IntEnum):
    PLAY, PAUSE, STOP = range(3)


class Timeline:
    """A change takes effect at `commit`, or at the next update."""

    def __init__(self, bus):
        self.state, self.is_stepping = TimelineEventType.STOP, False
        self._bus, self._pending = bus, []

    def play(self):
        self._ask(TimelineEventType.PLAY)

    def pause(self):
        self._ask(TimelineEventType.PAUSE)

    def stop(self):
        self._ask(TimelineEventType.STOP)

    def commit(self):
        while self._pending:
            if (state := self._pending.pop(0)) != self.state:
                self.state = state
                self._bus.send(int(state))

    def is_playing(self):
        return self.state == TimelineEventType.PLAY

    def set_end_time(self, end_time):
        assert end_time > 0

    def get_timeline_event_stream(self):
        return self._bus

    def _ask(self, state):
        assert not self.is_stepping, "the timeline was changed inside a physics callback"
        self._pending.append(state)
