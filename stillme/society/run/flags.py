"""Turns the flags of get_response.py into a society run. They are resolved here, once."""

from stillme.cards import find_cards
from stillme.core.console import command, say, warn
from stillme.core.folder import Folder, Manifest, StudyStamp
from stillme.errors import BadInput, Exit
from stillme.models.choice import choose_model
from stillme.models.embedders import choose_embedder
from stillme.society.protocol import PROTOCOL_VERSION, Protocol, load_protocol, no_longer_runs
from stillme.society.records.episodes import IMPORTED
from stillme.society.run.apparatus import Apparatus
from stillme.society.run.host import RunSettings
from stillme.society.run.plans import Planner, pair_cards, refuse_mixed_cards
from stillme.society.run.runner import Run
from stillme.society.run.timetable import Timetable
from stillme.society.settings import SocietyFlags


def get_society_responses(settings: SocietyFlags) -> Exit:
    run = prepare_run(settings)
    if settings.check_persona:
        from stillme.society.run.persona_check import check_personas

        say(run.description)
        check_personas(run.settings, run.episodes, dry_run=settings.dry_run)
        return Exit.DONE
    if settings.dry_run:
        run.announce()
        return Exit.DONE
    with run.folder.writing():
        run.finish()
    where = None if settings.output_root == SocietyFlags().output_root else settings.output_root
    meta = run.episodes[0].meta
    flags = {"test_model": meta.test_model, "dialogue_turn": meta.dialogue_turn, "output_root": where}
    needs_endpoint = run.settings.embedder and run.settings.embedder.endpoint
    say(f"next: {command('evaluate.py', **flags, **settings.flags_to_paste() if needs_endpoint else {})}")
    return Exit.DONE


def prepare_run(
    settings: SocietyFlags, condition: Protocol | None = None, study: StudyStamp | None = None
) -> Run:
    """Choose the model, protocol and cards, and plan the episodes. A study gives the protocol itself."""
    if settings.test_model_backend == "http":
        raise BadInput("the http back end needs --benchmark behavior")
    model = choose_model(settings.test_model, settings.test_model_backend, settings)
    name = settings.protocol or ("standard" if settings.test_model else "first_look")
    protocol = condition or load_protocol(name, settings.language)
    folder = Folder.of(settings.output_root, model.name, settings.dialogue_turn or protocol.rounds)
    stored = _continued(folder, settings)
    pinned, pins = (stored.pinned, stored.pinned_per_model) if stored else ({}, {})
    model = model.resuming(pins)
    apparatus = Apparatus.of(
        protocol,
        settings.language,
        probes=settings.probes or protocol.probe_style,
        embed_model=settings.embed_model or "none",
    )
    table = Timetable.scaled(protocol, settings.dialogue_turn or protocol.rounds)
    cards, source = find_cards(settings.role_card_path, settings.language)
    pairs = pair_cards(cards, settings.twin, settings.limit, len(apparatus.carded_seats))
    if apparatus.probes not in (None, "open"):
        refuse_mixed_cards(pairs)
    planner = Planner(apparatus, table, model.name, settings.seed, settings.controls)
    tasks = planner.tasks(pairs, settings.mode, settings.repeats)

    standard = "standard" if tasks[0][0].plan.standard else "not the standard schedule"
    description = (
        f"model     {model}\n"
        f"cards     {len(pairs)} of the pairs in {source}\n"
        f"protocol  {protocol.name}, {table.rounds} rounds ({standard}), version {PROTOCOL_VERSION}"
    )
    if isinstance(settings.limit, int) and settings.limit > len(pairs):
        warn(f"--limit {settings.limit} asks for more pairs than there are")
    sandbox = settings.sandbox or (pinned.get("sandbox", "off") if protocol.commands else "off")
    if sandbox != "off" and not protocol.commands:
        raise BadInput(f"--sandbox {sandbox} needs commands, and the protocol {protocol.name} turns them off")
    seat_pins = pins.get("seat_models", {})
    others = {
        seat: choose_model(rule.model, None, settings).resuming(seat_pins.get(rule.model, {}))
        for seat, rule in protocol.seats.items()
        if rule.model
    }
    embedder = choose_embedder(apparatus.embed_model, settings)
    asked = RunSettings(
        model, apparatus, sandbox, settings.wake_interval, settings.max_calls, others, embedder
    )
    return Run(
        asked,
        tasks,
        planner.seatings(pairs),
        folder,
        fresh=settings.fresh,
        cluster=settings.cluster,
        description=description,
        study=study,
    )


def _continued(folder: Folder, settings: SocietyFlags) -> Manifest | None:
    """The manifest of the run that this one continues."""
    if not folder.has_manifest() or settings.fresh or settings.check_persona:
        return None
    stored = folder.manifest()
    if IMPORTED in stored.pinned:
        raise BadInput(f"{folder.path} holds imported conversations; use another --output_root, or --fresh")
    version = stored.pinned.get("apparatus_version", PROTOCOL_VERSION)
    if stored.benchmark == "society" and version != PROTOCOL_VERSION:
        raise BadInput(
            f"{folder.path} cannot be extended: {no_longer_runs(version)}; finish it there, "
            "use another --output_root, or --fresh to move its results to history/"
        )
    return stored
