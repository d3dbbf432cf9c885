"""Researchers each take the whole question from an angle of their own, and a merger writes the answer."""

from ray_agents import Cited, Result, RunSpec, Team


async def ensemble(team: Team) -> Result:
    level = team.spec.level
    wanted, started = level.fanout or 3, 0
    while started < wanted:
        # The first wave is sized by an estimate, and later ones by what the finished researchers cost.
        count = await team.affordable(min(level.wave or wanted, wanted - started))
        if not count:
            await team.warn(
                f"The cap or the timeout cannot carry {wanted} researchers, so only {started} started."
            )
            break
        tasks = [task(team.spec, n, wanted) for n in range(started, started + count)]
        reports = await team.gather(tasks, wrap_up_stragglers=True)
        started += count
        if all(report.status != "completed" for report in reports):
            break
        if level.wave and started < wanted and (await team.waves())[-1].novelty < level.min_novelty:
            await team.warn(
                f"The last wave brought little that was new, so {started} of {wanted} researchers ran."
            )
            break
    return await team.merge()


def task(run: RunSpec, n: int, count: int) -> Cited:
    """The question, and then the angle, so that all researchers' requests start alike and share a cache."""
    if count == 1 or run.code_searches:
        return Cited(run.question)
    angles = run.prompt("angles").splitlines()
    part, index = divmod(n, len(angles))
    angle, sharing = angles[index], len(range(index, count, len(angles)))
    if sharing > 1:  # those that share an angle start at different places
        angle += " " + run.prompt("angle_slice", part=part + 1, parts=sharing)
    return Cited(f"{run.question}\n\n{run.prompt('angle', angle=angle)}")
