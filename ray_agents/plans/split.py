"""A planner divides the question, the parts are researched side by side, and a merger writes the answer."""

from ray_agents import Report, Result, Team

MOST_PARTS = 8
PARTS = {
    "type": "object",
    "properties": {"tasks": {"type": "array", "items": {"type": "string"}}},
    "required": ["tasks"],
    "additionalProperties": False,
}


async def split(team: Team) -> Report | Result:
    run = team.spec
    most = max(MOST_PARTS, run.level.fanout)
    asking = run.prompt("split", question=run.question, most=await team.affordable(most, keep=0.3, steps=3))
    [planned] = await team.gather([asking], role="planner", output=PARTS, keep=0.7)
    if planned.status == "failed":
        return planned
    parts = list(dict.fromkeys(filter(str.strip, planned.output["tasks"]))) if planned.output else []
    if not parts:
        await team.warn("The planner did not divide the question, so one researcher took all of it.")
    if len(parts) > most:
        await team.warn(f"Only the first {most} of the planner's {len(parts)} parts were researched.")
    tasks = [run.prompt("split_part", question=run.question, part=part) for part in parts[:most]]
    await team.gather((parts[:most] if run.code_searches else tasks) or [run.question])
    return await team.merge()
