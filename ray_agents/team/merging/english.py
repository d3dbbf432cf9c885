"""What the merge knows of English. A word that is not listed here equals only its own inflections."""


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _groups(text: str) -> dict[str, str]:
    """Each member of a group stands for the group's first. `_` is a space, and `|` ends a group."""
    groups = [[word.replace("_", " ") for word in group.split()] for group in text.split("|")]
    return {word: group[0] for group in groups for word in group}


def stem(word: str) -> str:
    """Without a plural or tense ending, and in one of its two spellings."""
    if len(word) > 4 and word.endswith(("ies", "ied")):
        word = word[:-3] + "y"
    elif len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    if len(word) > 3 and word[-1] == word[-2]:
        word = word[:-1]
    for british, american in (("isation", "ization"), ("is", "iz"), ("ys", "yz"), ("our", "or")):
        if len(word) > 5 and word.endswith(british):
            return word.removesuffix(british) + american
    return word


# Words that make no claim of their own

PRESENT, PAST = _set("is are"), _set("was were")
GRAMMAR = (
    PRESENT
    | PAST
    | _set(
        """a an the be been being has have had having do does did and but while whereas that which who whose
    where when there it its his her their this these those as also both itself then however"""
    )
)
FILLER = _set(
    """about approximately roughly around approx circa exactly precisely just currently now today presently
    officially formally actually indeed really already originally initially eventually finally ultimately
    successfully notably overall altogether respectively located situated stands stood lies sits amounted
    totalled totaled totalling totaling totals reached reaches measures measuring back named called
    entire whole very together jointly still newly different separate"""
)

# How a word is tied to the statement. Loose ties stand in for each other; firm ones must match.

LOOSE_LINKS = _groups("in on at during within inside throughout across | of | for | with using | by")
FIRM_LINKS = _groups(
    """to into onto | from | than | before | after | since | until till | against | between | per |
    over above | under below beneath | through via | despite | near | behind | outside | except"""
)
NEGATIONS = _set(
    "not no never none neither nor without non nicht kein keine pas jamais não nunca niet не нет 不 没 未"
)

PHRASES = _groups(
    """over more_than greater_than in_excess_of upwards_of | under less_than fewer_than | before prior_to |
    because_of due_to owing_to as_a_result_of | not failed_to fails_to fail_to | can_not cannot can't |
    will_not won't | percent per_cent | per_year a_year each_year every_year annually yearly per_annum |
    per_month a_month each_month every_month monthly | per_day a_day each_day every_day daily |
    per_week a_week each_week every_week weekly | to in_order_to | and as_well_as | US U.S. U.S.A. USA
    United_States |
    UK U.K. United_Kingdom | EU European_Union | UN United_Nations | CEO chief_executive_officer
    chief_executive | occurred took_place | occurs takes_place | founded set_up | died passed_away |
    conducted carried_out | contains consists_of is_made_up_of is_composed_of | has is_home_to |
    rose went_up | fell went_down | resigned stepped_down | closed shut_down | bought took_over |
    caused led_to resulted_in | causes leads_to results_in | can is_able_to are_able_to |
    released came_out | in in_the_year | at at_the_age_of at_age aged | dollars US_dollars U.S._dollars |
    celsius degrees_celsius °C °_C degrees_C | fahrenheit degrees_fahrenheit °F °_F degrees_F |
    km2 square_kilometres square_kilometers square_km sq_km | mph miles_per_hour |
    kph km/h kilometres_per_hour kilometers_per_hour | ≥ at_least no_fewer_than no_less_than |
    ≤ at_most up_to no_more_than | twice two_times | tall in_height | long in_length |
    Q1 first_quarter | Q2 second_quarter | Q3 third_quarter | Q4 fourth_quarter | won was_awarded |
    about a_total_of in_total in_all in_fact an_estimated close_to all_told as_of_now at_present"""
)

UNITS = _groups(
    """% percent pct | $ dollar dollars usd | € euro euros eur | £ pounds gbp | ¥ yen jpy | ₹ rupees inr |
    km kilometre kilometres kilometer kilometers | m metre metres meter meters | mi mile miles |
    cm centimetres centimeters | mm millimetres millimeters | ft foot feet | kg kilogram kilograms kilos |
    g gram grams | mg milligram milligrams | t tonne tonnes | l litre litres liter liters | lb lbs |
    ml millilitres milliliters | h hour hours hr hrs | min minute minutes mins | s seconds sec secs |
    ms milliseconds | kb kilobytes | mb megabytes | gb gigabytes | tb terabytes | kw kilowatts |
    mw megawatts | gw gigawatts | celsius | fahrenheit | km2 | mph | kph | day days | week weeks |
    month months | year years"""
)

IRREGULAR = _groups(
    """buy bought | sell sold | rise rose risen | fall fell fallen | grow grew grown | win won | lose lost |
    write wrote written | build built | make made | lead led | hold held | take took taken | give gave given |
    begin began begun | find found | show shown | pay paid | say said | beat beaten | become became |
    run ran | leave left | meet met | send sent | spend spent | choose chose chosen | know knew known |
    see saw seen | draw drew drawn | fly flew flown | sink sank sunk | shrink shrank shrunk | keep kept |
    speak spoke spoken | teach taught | bring brought | strike struck | break broke broken | get got |
    sing sang sung | steal stole stolen | drive drove driven | go went gone goes | come came | sue sued sues |
    die died dies | use used uses using | child children | woman women | man men | mouse mice"""
)

_SYNONYMS = _groups(
    """found establish | buy acquire purchase | rise increase grow climb jump raise boost |
    fall decrease decline drop reduce cut lower shrink | begin start commence | finish complete |
    end conclude | build construct erect | make produce manufacture | show demonstrate find indicate reveal |
    say state | win receive earn get | beat defeat | release launch | write author pen | need require |
    contain include comprise feature | allow permit | ban prohibit forbid | choose select pick |
    approve authorize | occur happen | leave depart | move relocate | use utilize | help assist |
    develop create | lead head | enroll recruit | hire appoint | resign quit | close shut | keep retain |
    offer provide | unveil introduce | base headquarter | link associate | cancel scrap | delay postpone |
    largest biggest | large big | larger bigger | tall high | tallest highest | main primary principal chief |
    people person resident inhabitant | employee staff worker | company firm | film movie | car vehicle |
    study trial | doctor physician | country nation | revenue turnover | participant volunteer |
    often frequently | usually typically generally normally | mostly mainly largely primarily chiefly |
    nearly almost | quickly rapidly | sharply steeply | worldwide globally | may might | each every |
    center centre | program programme | defense defence | license licence | chair chairman | only solely"""
)
SYNONYMS = {stem(word): stem(first) for word, first in _SYNONYMS.items()}

_OPPOSITES = """rise:fall win:lose buy:sell open:close begin:end approve:reject accept:refuse allow:ban
    support:oppose confirm:deny pass:fail improve:worsen profit:loss surplus:deficit import:export more:less
    most:least higher:lower tall:low tallest:lowest largest:smallest larger:smaller large:small better:worse
    best:worst faster:slower longest:shortest longer:shorter oldest:youngest older:younger earlier:later
    strong:weak up:down true:false positive:negative safe:unsafe legal:illegal effective:ineffective
    likely:unlikely able:unable agree:disagree successful:unsuccessful profitable:unprofitable add:remove
    guilty:innocent convict:acquit hire:fire include:exclude enable:disable cheaper:dearer ≥:≤
    significant:insignificant constitutional:unconstitutional strengthen:weaken uphold:overturn"""


def meaning(word: str) -> str:
    """One spelling for a word, its inflections and its listed synonyms."""
    root = stem(IRREGULAR.get(word, word))
    return SYNONYMS.get(root, root)


OPPOSITES = {
    meaning(pair.partition(":")[2]): meaning(pair.partition(":")[0])
    for pair in _OPPOSITES.split()
    if len(set(map(meaning, pair.split(":")))) == 2
}

# One wording may have these where the other has nothing.
OPTIONAL = frozenset(
    map(meaning, "worldwide company city town river country people total year old new common".split())  # noqa: SIM905
)
# These change a claim, even where another word could be passed over.
QUALIFIERS = frozenset(
    map(
        meaning,
        _set(
            """former late ex acting deputy vice future rival fake alleged supposed proposed planned north south
            east west northern southern eastern western central upper greater rural urban only nearly each
            all some few many half or if unless may could would will can should must ago early short fewer
            extra additional other net gross average anti pro pre post sub co times apiece"""
        ),
    )
) | {*OPPOSITES, *OPPOSITES.values()}

MONTHS = (
    {
        name: number
        for number, month in enumerate(
            "january february march april may june july august september october november december".split(),  # noqa: SIM905
            start=1,
        )
        for name in (month, month[:3])
    }
    | {"sept": 9}
)
WEEKDAYS = _set("monday tuesday wednesday thursday friday saturday sunday")

_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
CARDINALS = dict(zip(_CARDINALS.split(), [*range(20), *range(20, 100, 10)], strict=True))
ORDINALS = {word: n for n, word in enumerate(_ORDINALS.split())}
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
