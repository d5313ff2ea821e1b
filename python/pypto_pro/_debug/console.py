"""The prompt. A command's docstring is its help."""

from __future__ import annotations

import ast
import cmd
import functools
import inspect
import linecache
import operator
import re
import sys
from collections.abc import Sequence
from typing import Any

from pypto_pro._debug import breakpoints, values
from pypto_pro._debug.breakpoints import Breakpoint, CommandError, Watchpoint
from pypto_pro._debug.session import ANY_DEPTH, Session
from pypto_pro._debug.target import Core, Target
from pypto_pro._findings import Location, location_from_core
from pypto_pro._recording.history import History
from pypto_pro._rejections import suggestion
from pypto_pro._text import printable, short_path

_SHORT_FORMS = {
    short: name
    for name, shorts in {
        "args": "a locals",
        "break": "b",
        "clear": "cl",
        "continue": "c cont",
        "down": "d",
        "help": "h",
        "list": "l",
        "longlist": "ll",
        "next": "n",
        "quit": "q exit",
        "return": "r",
        "step": "s",
        "until": "unt",
        "up": "u",
        "where": "w bt",
    }.items()
    for short in shorts.split()
}


def _number(text: str, what: str) -> int:
    if not text.isdecimal():
        raise CommandError(f"expected {what}, not `{text}`" if text else f"expected {what}")
    return int(text)


def _line(place: Location) -> str:
    return f"{short_path(place.file)}:{place.line}  {place.source.strip()}"


def _frame(place: Location) -> str:
    return f"{short_path(place.file)}({place.line}){place.function}()"


def _parses(text: str, mode: str) -> bool:
    try:
        ast.parse(text, mode=mode)
    except (SyntaxError, ValueError):
        return False
    return True


class Console(cmd.Cmd):
    prompt = "(pypto) "
    target: Target

    def __init__(self, session: Session, commands: Sequence[str], leave: BaseException | None = None) -> None:
        """`quit` raises `leave`."""
        super().__init__()
        self.cmdqueue = list(commands)
        self._session = session
        self._leave = leave or SystemExit(1)
        self._displays: list[str] = []
        self._listed = 0

    def say(self, *lines: str) -> None:
        for line in lines:
            print(*map(printable, line.expandtabs().split("\n")), sep="\n", file=self.stdout)

    def interact(self, target: Target, news: list[str]) -> None:
        self.target, self.stdout = target, sys.stdout
        self.say(*news)
        self._show_place()
        for expression in self._displays:
            self._display(expression)
        while True:
            try:
                self.cmdloop()
                return
            except KeyboardInterrupt:
                self.say("", "--KeyboardInterrupt--")

    def parseline(self, line: str) -> tuple[str | None, str | None, str]:
        command, argument, line = super().parseline(line)
        return _SHORT_FORMS.get(command or "", command), argument, line

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except CommandError as error:
            self.say(f"*** {error}")
        except NameError as error:
            self.say(
                f"*** {error}; {suggestion(error.name or '', self.target.variables()) or '`args` lists the variables'}"
            )
        except SyntaxError as error:
            self.say(f"*** SyntaxError: {error.msg}")
        except Exception as error:
            if error is self._leave:
                raise
            self.say(f"*** {type(error).__name__}: {error}")
        return False

    def default(self, line: str) -> None:
        text = line.removeprefix("!").strip()
        if _parses(text, "eval") and (not text.isidentifier() or self.target.knows(text)):
            self.do_p(text)
        elif "=" in text and _parses(text, "exec"):
            raise CommandError("a kernel's values cannot be changed, and only expressions can be evaluated")
        else:
            word = next(iter(text.split()), line)
            near = suggestion(word, {*self._commands(), *self.target.variables()} - {word})
            raise CommandError(
                f"`{text or line}` is neither a command nor an expression; {near or 'type `help`'}"
            )

    @staticmethod
    def _commands() -> list[str]:
        return [
            name[3:] for name, method in vars(Console).items() if name.startswith("do_") and method.__doc__
        ]

    def completenames(self, text: str, *_: Any) -> list[str]:
        return [name for name in (*self._commands(), *self.target.variables()) if name.startswith(text)]

    def completedefault(self, *words: Any) -> list[str]:
        return [name for name in self.target.variables() if name.startswith(words[0])]

    def do_help(self, arg: str) -> None:
        """h(elp) [COMMAND]: list the commands, or explain one."""
        for name in [_SHORT_FORMS.get(arg, arg)] if arg else self._commands():
            if name not in self._commands():
                raise CommandError(f"there is no command `{name}`")
            text = inspect.cleandoc(getattr(self, f"do_{name}").__doc__)
            self.say(text if arg else text.splitlines()[0])

    def _core(self) -> Core:
        if self.target.core is None:
            raise CommandError("the launch has ended, and its cores are gone")
        return self.target.core

    def _place(self) -> Location:
        if (place := self.target.location) is None:
            raise CommandError(f"{self._core()} has not begun")
        return place

    def _show_place(self) -> None:
        self._listed = 0
        if place := self.target.location:
            self.say(f"> {_frame(place)}  [{self.target.describe_focus()}]", f"-> {place.source.strip()}")

    # Going on. A command that returns True leaves the prompt.

    def do_step(self, arg: str) -> bool:
        """s(tep): run to the next statement of this core or thread, into calls."""
        self._session.step(self.target, ANY_DEPTH)
        return True

    def do_next(self, arg: str) -> bool:
        """n(ext): as step, but over helpers and VF and SIMT functions."""
        self._session.step(self.target, len(self.target.frames) - 1 - self.target.depth)
        return True

    def do_return(self, arg: str) -> bool:
        """r(eturn): run until this function has returned."""
        self._session.step(self.target, len(self.target.frames) - 2 - self.target.depth)
        return True

    def do_until(self, arg: str) -> bool:
        """unt(il) [LINE]: run until this core or thread reaches the line, by default the next one down."""
        here = self._place()
        file, line = breakpoints.resolve(
            arg or str(breakpoints.statement_after(here.file, here.line)), [here.file]
        )
        self._session.run_until(self.target, file, line)
        return True

    def do_continue(self, arg: str) -> bool:
        """c(ontinue): run until a breakpoint, a fault or Ctrl-C."""
        return True

    def do_end(self, arg: str) -> bool:
        """end: as continue, but also stop when the launch has ended, to look at its results."""
        self._session.stops_at_end = True
        return True

    def do_quit(self, arg: str) -> bool:
        """q(uit): end the launch and the script."""
        raise self._leave

    def do_EOF(self, arg: str) -> bool:
        self.say("")
        return self.do_quit(arg)

    # Breakpoints.

    def _chosen(self, numbers: str) -> list[Breakpoint]:
        known = self._session.breakpoints
        wanted = [_number(word, "a breakpoint's number") for word in numbers.split() or [""]]
        for missing in set(wanted) - known.keys():
            raise CommandError(f"there is no breakpoint {missing}")
        return [known[number] for number in dict.fromkeys(wanted)]

    def do_break(self, arg: str, is_temporary: bool = False) -> None:
        """b(reak) [[FILE:]LINE | FUNCTION] [, CONDITION]: set a breakpoint, or list them.

        The condition may use the kernel's variables and `core`, `side`, `block` and `thread`.
        """
        if not arg:
            self.say(
                *map(str, self._session.breakpoints.values())
                if self._session.breakpoints
                else ["No breakpoints."]
            )
            return
        place, condition, *_ = *re.split(r",| if ", arg, maxsplit=1), ""
        current = [self.target.location.file] if self.target.location else []
        file, line = breakpoints.resolve(place, list(dict.fromkeys(current + self._session.files)))
        condition = breakpoints.checked_condition(condition)
        point = Breakpoint(next(self._session.numbers), file, line, condition, is_temporary)
        self._session.breakpoints[point.number] = point
        self.say(str(point))

    def do_tbreak(self, arg: str) -> None:
        """tbreak ...: as break, but it goes when it is hit."""
        self.do_break(arg, is_temporary=True)

    def do_condition(self, arg: str) -> None:
        """condition NUMBER [CONDITION]: change or remove a breakpoint's condition."""
        number, _, condition = arg.partition(" ")
        (point,) = self._chosen(number)
        point.condition = breakpoints.checked_condition(condition)
        self.say(str(point))

    def do_ignore(self, arg: str) -> None:
        """ignore NUMBER COUNT: pass a breakpoint so many times."""
        number, _, count = arg.partition(" ")
        (point,) = self._chosen(number)
        point.to_ignore = _number(count.strip(), "a count")
        self.say(str(point))

    def do_clear(self, arg: str) -> None:
        """cl(ear) [NUMBER...]: delete these breakpoints, or all."""
        for point in self._chosen(arg) if arg else list(self._session.breakpoints.values()):
            del self._session.breakpoints[point.number]
            self.say(f"Deleted breakpoint {point.number}")

    def do_disable(self, arg: str, enabled: bool = False) -> None:
        """disable NUMBER...: switch breakpoints off."""
        for point in self._chosen(arg):
            point.is_enabled = enabled
            self.say(str(point))

    def do_enable(self, arg: str) -> None:
        """enable NUMBER...: switch breakpoints on."""
        self.do_disable(arg, enabled=True)

    # Where the kernel stands.

    def do_where(self, arg: str) -> None:
        """w(here), bt: show the calls that led here, the latest last."""
        self._place()
        for depth, (place, _) in reversed(list(enumerate(self.target.frames))):
            marker = ">" if depth == self.target.depth else " "
            self.say(f"{marker} {_frame(place)}", f"-> {place.source.strip()}")

    def _move(self, levels: int) -> None:
        depth = min(max(self.target.depth + levels, 0), len(self.target.frames) - 1)
        if not self.target.frames or depth == self.target.depth:
            raise CommandError("this is the oldest frame" if levels > 0 else "this is the newest frame")
        self.target.depth = depth
        self._show_place()

    def do_up(self, arg: str) -> None:
        """u(p) [COUNT]: look at the caller."""
        self._move(_number(arg or "1", "a count"))

    def do_down(self, arg: str) -> None:
        """d(own) [COUNT]: look at the callee again."""
        self._move(-_number(arg or "1", "a count"))

    def _list(self, first: int, last: int) -> None:
        here = self._place()
        marked = {point.line for point in self._session.breakpoints.values() if point.file == here.file}
        lines = linecache.getlines(here.file)
        for number, text in list(enumerate(lines, 1))[max(first, 1) - 1 : last]:
            self.say(
                f"{number:4} {'B' if number in marked else ' '}{'->' if number == here.line else '  '} {text.rstrip()}"
            )
        self._listed = last
        if last > len(lines):
            self.say("[EOF]")

    def do_list(self, arg: str) -> None:
        """l(ist) [FIRST [, LAST]]: show the source round here, or go on from the last listing."""
        bounds = (
            [_number(word.strip(), "a line number") for word in arg.split(",")]
            if arg not in ("", ".")
            else []
        )
        first = (
            self._listed + 1 if self._listed and not arg else max((bounds or [self._place().line])[0] - 5, 1)
        )
        self._list(*bounds[:2] if len(bounds) > 1 else (first, first + 10))

    def do_longlist(self, arg: str) -> None:
        """longlist, ll: show this whole function."""
        here = self._place()
        function = breakpoints.function_at(here.file, here.line)
        self._list(function.lineno, function.end_lineno or here.line)

    def do_cores(self, arg: str) -> None:
        """cores: show where each core stands that has begun and whose block has not ended."""
        current = self._core()
        for core in self.target.live_cores():
            frames = self.target.frames_of(core.id)
            state = "has ended" if core.is_finished else _line(frames[0][0]) if frames else "has not begun"
            self.say(f"{'>' if core.id == current.id else ' '} {core}: {state}")

    def do_core(self, arg: str) -> None:
        """core [cube | vector] NUMBER: look at, and step, another of those cores."""
        *side, number = arg.split() or [str(self._core().number)]
        if side not in ([], ["cube"], ["vector"]):
            raise CommandError(f"expected `cube` or `vector`, not `{' '.join(side)}`")
        wanted = (side[0] if side else self._core().side), _number(number, "a core's number")
        found = [core for core in self.target.live_cores() if (core.side, core.number) == wanted]
        if not found:
            raise CommandError(
                f"{wanted[0]} core {number} is not running; stop in it with `break LINE, core == {number}`"
            )
        if not self.target.frames_of(found[0].id):
            raise CommandError(
                f"{found[0]} has not begun; stop in it with `break LINE, side == {wanted[0]!r} and core == {number}`"
            )
        self.target.look_at(found[0].id)
        self._show_place()

    def _threads(self) -> list[int]:
        if not self._core().threads:
            raise CommandError("the core is not in a SIMT function")
        return self._core().threads

    def do_thread(self, arg: str) -> None:
        """thread NUMBER: look at, and step, another thread of those that are running together."""
        threads = self._threads()
        if arg and _number(arg, "a thread's number") not in threads:
            raise CommandError(
                f"thread {arg} is not at this statement; stop in it with `break LINE, thread == {arg}`"
            )
        self.target.thread = int(arg) if arg else self.target.thread
        self._show_place()

    def do_pipes(self, arg: str) -> None:
        """pipes: show what each pipe of this block's cores is doing or waiting for."""
        block = self._core().block
        for core in self.target.live_cores():
            if core.block != block:
                continue
            pipes = self.target.pipes(core.id)
            self.say(f"{core}:" if pipes else f"{core}: no command yet")
            for pipe, activity, queued, frames in pipes:
                behind = f", with {queued - 1} more behind it" if queued > 1 else ""
                state = f"{activity}{behind}, at" if activity else "idle after"
                self.say(f"  {pipe:<4} {state} {_line(location_from_core(frames))}")

    # Data.

    def _evaluate(self, expression: str) -> Any:
        if not expression.strip():
            raise CommandError("expected an expression")
        return self.target.evaluate(expression)

    def do_p(self, arg: str) -> None:
        """p EXPRESSION: print it. Tiles, tensors, registers and masks are NumPy arrays, and `np` is there."""
        self.say(values.full(self._evaluate(arg)))

    def do_pp(self, arg: str) -> None:
        """pp EXPRESSION: as p, with no element left out."""
        self.say(values.full(self._evaluate(arg), sys.maxsize))

    def do_whatis(self, arg: str) -> None:
        """whatis EXPRESSION: print its type, and where a tile lies."""
        self.say(values.kind_of(self._evaluate(arg)))

    def do_args(self, arg: str) -> None:
        """a(rgs), locals: show every variable of this frame."""
        self.say(*(f"{name} = {values.brief(value)}" for name, value in self.target.variables().items()))

    def do_lanes(self, arg: str) -> None:
        """lanes EXPRESSION: print it for each thread that is running together with this one."""
        self.say(
            *(
                f"thread {thread}: {values.brief(self.target.evaluate(arg, thread))}"
                for thread in self._threads()
            )
        )

    def _display(self, expression: str) -> None:
        try:
            self.say(f"display {expression}: {values.full(self._evaluate(expression))}")
        except Exception as error:
            self.say(f"display {expression}: ** {type(error).__name__}: {error} **")

    def do_display(self, arg: str) -> None:
        """display [EXPRESSION]: print it at every stop."""
        self._displays += [arg] if arg and arg not in self._displays else []
        for expression in [arg] if arg else self._displays:
            self._display(expression)

    def do_undisplay(self, arg: str) -> None:
        """undisplay [EXPRESSION]: stop printing it, or all."""
        self._displays = [expression for expression in self._displays if arg and expression != arg]

    def _element(self, arg: str, command: str) -> tuple[values.Memory, list[int]]:
        element = ast.parse(arg or "None", mode="eval").body
        memory = self._evaluate(ast.unparse(element.value)) if isinstance(element, ast.Subscript) else None
        if not isinstance(element, ast.Subscript) or not isinstance(memory, values.Memory):
            raise CommandError(f"expected an element of a tensor or tile, as in `{command} out[3, 5]`")
        parts = element.slice.elts if isinstance(element.slice, ast.Tuple) else [element.slice]
        if any(isinstance(part, ast.Slice) for part in parts):
            raise CommandError("expected one element, not a slice")
        return memory, [operator.index(self._evaluate(ast.unparse(part))) for part in parts]

    def do_watch(self, arg: str) -> None:
        """watch TENSOR[I, J] [, CONDITION]: stop after each write to an element, of a tile too, in this launch."""
        ends = [found.end() for found in re.finditer(r"\]", arg) if _parses(arg[: found.end()], "eval")]
        end = next((end for end in ends if not arg[end:].startswith(("[", "."))), len(arg))
        element, condition = arg[:end], re.sub(r"^\s*(,|if )", "", arg[end:])
        memory, index = self._element(element, "watch")
        self._core()
        memory.address(index)
        read = functools.partial(memory.elements, tuple(index))
        condition = breakpoints.checked_condition(condition)
        name = f"{element.rpartition('[')[0]}{index}"
        point = Watchpoint(0, "", 0, condition, element=name, read=read, last_value=read())
        point.number = next(self._session.numbers)
        memory.watch(point.number, index)
        self._session.breakpoints[point.number] = point
        self.say(str(point))

    def do_why(self, arg: str) -> None:
        """why TENSOR[I, J]: how an element came about, of a tile too, back to the launch's arguments."""
        memory, index = self._element(arg, "why")
        address, value = memory.address(index), float(memory[tuple(index)])
        if isinstance(self.target.recording, str):
            raise CommandError(f"the launch cannot be replayed: {self.target.recording}")
        self.say(str(History(arg, self.target.recording.why_now(self.target.write_count(), *address, value))))

    def do_who(self, arg: str) -> None:
        """who TENSOR[I, J]: the line, core and iteration that last wrote an element, of a tile too."""
        memory, index = self._element(arg, "who")
        found = memory.writer(index)
        if found is None:
            self.say(f"{arg} has not been written in this launch")
            return
        frames, core, pipe, thread, trips = found
        place = location_from_core(frames)
        who = [
            core,
            f"thread {thread}" if thread >= 0 else f"pipe {pipe}",
            *(f"{name} = {value}" for name, value in trips),
        ]
        self.say(f"{arg} was last written by {', '.join(who)}", f"  {_line(place)}")
        self.say(*(f"  called from {_line(caller)}" for caller in place.callers))
