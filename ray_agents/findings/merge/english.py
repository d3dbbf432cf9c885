"""What the merge knows of English. A word that is not listed here equals only itself."""

from collections.abc import Iterator

PAST = "+ed"  # ends the meaning of a listed verb in the past tense


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _groups(text: str) -> dict[str, str]:
    """Each member of a group stands for the group's first. `_` is a space, and `|` ends a group."""
    groups = [[word.replace("_", " ") for word in group.split()] for group in text.split("|")]
    return {word: group[0] for group in groups for word in group}


FILLER = _set(
    """about approximately roughly around approx circa ~ exactly precisely currently now today presently
    officially formally actually indeed really already originally initially eventually finally ultimately
    successfully notably overall altogether located situated entire very together jointly still
    worldwide globally total also both itself however that do does its their"""
)
ARTICLES = _set("the a an this these")
CONJUNCTIONS = _set("and & but while whereas")
BE = _groups("is are stands lies sits | was were stood")
NEGATIONS = _set("not no never non nicht kein keine pas não nunca niet не нет 不 没 没有 未")
PRONOUNS = _set("it he she they its his her their this these")
ACRONYMS = _set("cfo coo cto gdp ipo")  # that name nothing
LINKS = _groups(
    """in on at during within inside throughout across | for | with using | to into | from | before | after
    following | since | until till | against | through via | despite | near | according"""
)
# These open a part that may stand first or last, but whose place among other phrases matters.
OPENERS = _set(
    """if when unless although though once because as under over between among without like unlike last next
    yesterday recently later earlier historically per"""
)

PHRASES = _groups(
    """over more_than greater_than in_excess_of upwards_of | under less_than fewer_than | before prior_to |
    because because_of due_to owing_to as_a_result_of | according according_to | despite in_spite_of |
    did_not failed_to | not fails_to fail_to | can_not cannot can't | will_not won't | percent per_cent |
    per_year a_year each_year every_year annually yearly per_annum | per_month a_month each_month every_month
    monthly | per_week a_week each_week every_week weekly | per_day a_day each_day every_day daily |
    to in_order_to | and as_well_as | several a_few | some a_little | all all_of | most most_of |
    US USA United_States | UK United_Kingdom | EU European_Union | UN United_Nations | Mount Mt. Mt |
    Saint St. St | chief_executive chief_executive_officer CEO | Corp Corporation | Inc Incorporated |
    email e-mail | ended came_to_an_end | occurred took_place was_held | occurs takes_place is_held |
    founded set_up | died passed_away | conducted carried_out | consists_of is_made_up_of
    is_composed_of comprises | has is_home_to | rose went_up | fell went_down | resigned stepped_down |
    closed shut_down closed_down | bought took_over | caused led_to resulted_in | causes leads_to results_in |
    can is_able_to are_able_to | was_released came_out | won was_awarded | took_effect came_into_effect
    went_into_effect came_into_force entered_into_force | was amounted_to totalled totaled stood_at
    served_as | is amounts_to totals stands_at serves_as | worth valued_at | called known_as |
    lasts lasts_for | lasted lasted_for | in in_the_year back_in | at_age at_the_age_of aged |
    dollars US_dollars |
    celsius degrees_celsius °C °_C degrees_C | fahrenheit degrees_fahrenheit °F °_F degrees_F |
    km2 square_kilometres square_kilometers square_km sq_km | mph miles_per_hour | kph km/h
    kilometres_per_hour kilometers_per_hour | ≥ at_least no_fewer_than no_less_than | ≤ at_most up_to
    no_more_than | twice two_times | nearly close_to just_under | tall in_height | long in_length | wide
    in_width | Q1 first_quarter | Q2 second_quarter | Q3 third_quarter | Q4 fourth_quarter |
    about a_total_of in_total in_all in_fact an_estimated at_present in_the_world |
    that which_is which_was which_are which_were who_is who_was that_is that_was"""
)
# Words that only say what kind of thing the name after them is.
CLASSIFIERS = ("city of", "town of", "island of", "company", "firm", "journal", "river", "planet")

UNITS = _groups(
    """% percent pct | $ dollar dollars USD | € euro euros EUR | £ GBP | ¥ yen JPY | ₹ rupees INR | km
    kilometre kilometres kilometer kilometers | m metre metres meter meters | mi mile miles | cm centimetres
    centimeters | mm millimetres millimeters | ft foot feet | kg kilogram kilograms kilos | g gram grams |
    mg milligram milligrams | t tonne tonnes | l L litre litres liter liters | lb lbs | ml mL millilitres
    milliliters | ha hectare hectares | h hour hours hr hrs | min minute minutes mins | s second seconds sec |
    ms milliseconds | kB KB kilobytes | MB megabytes | GB gigabytes | TB terabytes | kW kilowatts | MW
    megawatts | GW gigawatts | kWh | celsius | fahrenheit | km2 | mph | kph | day days | week weeks |
    month months | year years"""
)

_IRREGULAR = _groups(
    """buy bought | sell sold | rise rose risen | fall fell fallen | grow grew grown | win won | lose lost |
    write wrote written | build built | make made | lead led | hold held | take took taken | give gave given |
    begin began begun | find found | show shown | pay paid | say said | beat beaten | become became |
    run ran | leave left | meet met | send sent | spend spent | choose chose chosen | know knew known |
    see saw seen | draw drew drawn | fly flew flown | sink sank sunk | shrink shrank shrunk | keep kept |
    teach taught | bring brought | strike struck | break broke broken | get got | sing sang sung |
    steal stole stolen | drive drove driven | go went gone | come came | bear born | have had"""
)


def _forms(word: str) -> Iterator[tuple[str, str]]:
    """A word's regular forms, with their tense. Some of them are no words, which does no harm."""
    yield from ((form, "") for form in (word, f"{word}s", f"{word}es", f"{word[:-1]}ies"))
    yield from ((f"{stem}ed", PAST) for stem in (word.removesuffix("e"), word + word[-1], f"{word[:-1]}i"))


# "The bridge was opened" is "the bridge opened", but "the bank was paid" is not "the bank paid".
EITHER_VOICE = frozenset(verb + PAST for verb in _set("open close release rise fall begin end finish"))

OPPOSITES = _groups(
    """rise fall | win lose | buy sell | open close | begin end | approve reject | accept refuse | allow ban |
    support oppose | confirm deny | pass fail | improve worsen | profit loss | surplus deficit | more less |
    most least | over under | ≥ ≤ | largest smallest | larger smaller | better worse | faster slower |
    longest shortest | before after | for against | with without | true false | positive negative | safe
    unsafe | legal illegal | effective ineffective | likely unlikely | agree disagree | guilty innocent"""
)

_VERBS = {*_IRREGULAR.values(), *OPPOSITES, "release", "finish"}
MEANINGS = {form: word + tense for word in sorted(_VERBS) for form, tense in _forms(word)}
MEANINGS |= {form: verb + PAST for form, verb in _IRREGULAR.items() if form != verb} | {"has": "have"}

_MONTHS = "january february march april may june july august september october november december"
MONTHS = {name: n for n, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])} | {"sept": 9}
WEEKDAYS = _set("monday tuesday wednesday thursday friday saturday sunday")

_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
CARDINALS = dict(zip(_CARDINALS.split(), [*range(20), *range(20, 100, 10)], strict=True))
ORDINALS = {word: n for n, word in enumerate(_ORDINALS.split(), 1)}
SCALES = dict(dozen=12, hundred=100, thousand=10**3, million=10**6, billion=10**9, trillion=10**12)  # noqa: C408
SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
