"""The English word lists of name merging and coreference resolution. They are model-written."""


def _split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


MALE_TITLES = _split_words("mr sir lord king prince duke emperor pope")
FEMALE_TITLES = _split_words("mrs ms miss dame lady queen princess duchess empress")
TITLES = (
    MALE_TITLES
    | FEMALE_TITLES
    | _split_words(
        "dr prof professor president senator sen governor gov mayor judge justice general gen "
        "captain capt colonel col lieutenant lt admiral rev reverend chancellor ceo chairman"
    )
)
# Common given names of one gender. Any other name fits both "he" and "she".
MALE_GIVEN_NAMES = _split_words(
    "aaron abd abdul abdullah abraham adam adolf adrian ahmad ahmed akira alain alan albert "
    "alberto albrecht alejandro aleksandr alessandro alexander alexandre alexei alfonso alfred "
    "alfredo ali allan allen alvin amit anders andre andreas andrei andrew andrzej andré andy "
    "angelo anthony antoine anton antonio archibald arnold arthur arturo august auguste augustus "
    "axel barack barry ben benedict benito benjamin bernard bernhard bertrand bill billy bjørn bob "
    "bobby boris brad bradley brandon brendan brett brian bruce bruno bryan caleb calvin carl "
    "carlo carlos cecil cesare charles charlie chester christian christopher chuck clarence "
    "claudio clifford clive colin conrad cornelius craig curtis cyril damian dan daniel danny "
    "darren dave david denis dennis derek desmond dick diego dieter dirk dmitri dominic donald "
    "doug douglas duncan dustin dwight dylan ed eddie edgar edmund eduard eduardo edward edwin "
    "elias elon emil emilio emmanuel enrico enrique eric erik ernest ernesto ernst erwin ethan "
    "eugene evan fabio federico felipe felix ferdinand fernando fidel floyd francesco francis "
    "francisco franco frank franklin franz françois fred frederic frederick friedrich fritz "
    "frédéric gabriel gareth gary gavin geoffrey georg george georges gerald gerard gerhard "
    "giacomo gilbert giorgio giovanni giuseppe glenn gordon graham greg gregory guido guillaume "
    "guillermo gunnar gustav gustave gustavo guy hank hans harold harry harvey hassan hector "
    "heinrich helmut henri henrik henry herbert herman hermann hiroshi homer horace howard hubert "
    "hugh hugo hussein ian ibrahim igor isaac isaiah ivan jack jacob jacques jaime jake jakob "
    "james jared jason javier jeff jeffrey jeremiah jeremy jerome jerry jim jimmy joachim joe joel "
    "johan johann johannes john johnny jon jonas jonathan jorge jose josef joseph josh joshua josé "
    "joão juan julian julio julius justin jürgen karl keith ken kenneth kevin khalid klaus konrad "
    "konstantin kurt kyle larry lars lawrence leo leon leonard leonardo leonid leopold lewis liam "
    "lionel lloyd lorenzo louis luca lucas luciano ludwig luigi luis luke magnus mahmoud malcolm "
    "manuel marc marcel marco marcus mario mark martin marvin massimo matt matteo matthew matthias "
    "maurice max maximilian mehmet melvin michael michel miguel mike mikhail milton mitchell "
    "mohamed mohammed morris moses muhammad murray mustafa napoleon nathan nathaniel ned neil "
    "nelson nicholas nick nicolas nigel nikola nikolai nils noah norman olaf oleg oliver omar "
    "oscar otto owen pablo paolo pascal patrick paul pavel pedro percy pete peter phil philip "
    "philippe phillip pierre pietro piotr pyotr rafael rahul rainer rajesh ralph ramon ramón randy "
    "raphael raul ravi raymond reginald ricardo richard rick rob robert roberto rodney rodrigo "
    "roger roland rolf ron ronald ross roy rudolf rudolph rupert russell ryan samuel sanjay satya "
    "scott sean sebastian sergei sergey sergio seth sigmund simon solomon stanley stefan stephen "
    "steve steven stuart sundar sven takashi ted theo theodore thomas tim timothy todd tom tomas "
    "tony travis trevor tyler ulrich umberto vernon victor viktor vincent vittorio vladimir walt "
    "walter warren wayne werner wesley wilfred wilhelm willem william winston wolfgang xavier yuri "
    "yusuf zachary"
)
FEMALE_GIVEN_NAMES = _split_words(
    "abigail ada adelaide adele adriana agatha agnes agnieszka aisha alessandra alexa alexandra "
    "alice alicia alison allison amalia amanda amelia amy ana anastasia angela angelina anita anja "
    "ann anna anne annette annie antonia ariana astrid audrey barbara beatrice becky belinda "
    "bernadette bertha beth bettina betty beverly bianca bonnie brenda bridget brigitte britney "
    "brittany camilla carla carmen carol caroline carolyn carrie catherine cathy cecilia celia "
    "celine charlene charlotte cheryl chiara chloe christa christina christine cindy claire clara "
    "claudia colleen connie constance cristina cynthia daisy daniela danielle daphne debbie "
    "deborah debra denise diana diane dolores donna dora doris dorothea dorothy edith eileen "
    "ekaterina elaine eleanor elena elisa elisabeth elise eliza elizabeth ella ellen elsa elsie "
    "emilia emilie emily emma erica erika erin estelle esther ethel eugenia eva eve evelyn fatima "
    "felicity fiona flora frances francesca françoise frida gabriela gail gemma georgina geraldine "
    "gertrude gillian gina giovanna giulia gladys gloria grace greta gwen hanna hannah harriet "
    "hazel heather hedy heidi helen helena helene helga henrietta hilda hillary holly ida ilse "
    "imelda indira ines inge ingrid irene irina isabel isabella isabelle isadora jacinda "
    "jacqueline jane janet janice jasmine jeanne jenna jennifer jenny jessica jill joan joanna "
    "joanne jocelyn jodie johanna josephine joyce juana judith judy julia juliana julie juliet "
    "juliette kamala karen karin katarina kate katharina katharine katherine kathleen kathryn "
    "kathy katie katrina katy kirsten kristen kristin kristina kylie lara laura lauren leah leila "
    "lena lidia lila liliana lillian lily linda lisa lise liz lois lorraine louisa louise lucia "
    "lucille lucy luisa lydia lyudmila mabel madeleine madeline maggie manuela marcia margaret "
    "margarita margot marguerite maria mariah marian mariana marianne marie marilyn marion marisa "
    "marjorie marlene marta martha martina mary maría mathilde matilda maud maureen maya meg megan "
    "meghan melanie melinda melissa meryl mia michaela michelle mildred minnie mira miranda miriam "
    "molly monica monique muriel myra nadia nadine nancy naomi natalia natalie natasha nathalie "
    "nellie nicole nina nora norma olga olivia ophelia oprah pamela patricia paula pauline peggy "
    "penelope petra phoebe phyllis pilar polly priscilla priya rachel ramona rebecca regina renata "
    "renee rhoda rita roberta rosa rosalie rosalind rose rosemary roxanne ruth sabina sabine "
    "sabrina sally samantha sandra sara sarah selena selma serena sharon sheila sherry sheryl "
    "shirley sigrid silvia simone sofia sonia sonja sophia sophie stella stephanie sue susan "
    "susanna susanne suzanne svetlana sylvia tamara tanya tara tatiana tatyana teresa thelma "
    "theresa therese tiffany tina ulrike ursula valentina valerie vanessa vera veronica vicky "
    "victoria viola vivien wanda wendy wilhelmina winifred yoko yolanda yulia yvette yvonne zelda "
    "zoe"
)
GIVEN_NAMES = MALE_GIVEN_NAMES | FEMALE_GIVEN_NAMES
GENERATION_SUFFIXES = _split_words("jr sr junior senior ii iii iv")
# An acronym may omit these words.
FUNCTION_WORDS = _split_words("of the and for in on at to de du des la le der für")
# An organisation's short name may omit these words from the end of its full name.
ORGANIZATION_DESIGNATORS = _split_words(
    "aerospace aircraft airlines airways and associates bank brands brothers college "
    "communications computer computers consulting electric electronics energy engineering "
    "enterprises entertainment fc foods games group holding holdings industries instruments "
    "insurance international laboratories labs machines manufacturing media microsystems motor "
    "motors networks partners petroleum pharmaceuticals pictures platforms products publishing "
    "records resources robotics semiconductor services software solutions stores studios systems "
    "technologies technology therapeutics university ventures"
)

MALE_PRONOUNS = _split_words("he him his")
FEMALE_PRONOUNS = _split_words("she her")
NEUTER_PRONOUNS = _split_words("it its")
PRONOUNS = (
    MALE_PRONOUNS
    | FEMALE_PRONOUNS
    | NEUTER_PRONOUNS
    | _split_words(
        "hers himself herself itself they them their theirs themselves i me my myself we us our "
        "ours ourselves you your yours yourself who whom whose which that this these those"
    )
)

# "the" and one of these may refer to any organisation.
COMPANY_NOUNS = _split_words(
    "company firm corporation business startup start-up organization organisation manufacturer "
    "maker retailer conglomerate"
)
# "the" and one of these refers only to an entity that the document describes with that noun.
DESCRIPTION_NOUNS = COMPANY_NOUNS | _split_words(
    "agency airline airport album association band bank book brand building church city club "
    "college committee council country county district drug film foundation game group hospital "
    "institute island journal label lake league magazine municipality museum network newspaper "
    "novel park party province publisher river school series ship single society song station "
    "studio team town university village"
)

MALE_NOUNS = _split_words(
    "man boy father son brother husband uncle nephew grandfather grandson king spokesman chairman"
)
FEMALE_NOUNS = _split_words(
    "woman girl mother daughter sister wife widow aunt niece grandmother granddaughter queen "
    "spokeswoman chairwoman actress"
)
PERSON_NOUNS = (
    MALE_NOUNS
    | FEMALE_NOUNS
    | _split_words(
        "person child baby friend colleague partner cousin teacher student doctor nurse patient "
        "officer official spokesperson lawyer judge witness victim suspect driver pilot president "
        "minister leader director manager executive founder owner employee worker author writer "
        "artist reporter journalist analyst engineer scientist researcher professor player coach "
        "resident successor predecessor assistant mayor governor senator ceo someone "
        "defendant plaintiff petitioner prosecutor attorney detective investigator photographer "
        "actor singer musician composer poet soldier priest customer candidate neighbor neighbour"
    )
)

PREPOSITIONS = _split_words(
    "about after against among as at before between by during for from in including into like "
    "near of on over since through to toward towards under until upon with within without"
)
LOCATIVE_PREPOSITIONS = _split_words("in near")
CONJUNCTIONS = _split_words(
    "and but or that when where while because although though if after before until since as so"
)
# These open a sentence and precede a verb, but are no names.
SENTENCE_OPENERS = PREPOSITIONS | CONJUNCTIONS | _split_words("there here what having being once")
# After a noun, these words show that it is not the first part of a compound.
COMMON_VERBS = _split_words(
    "is was has had have does did will would can could may might must should also now then later "
    "still first never says said became becomes began begins bought buys built builds sold sells "
    "made makes took takes went won wins lost grew ran runs held holds paid spent gave got left "
    "led met saw sent set put cut kept wrote lies owns operates employs produces develops offers "
    "provides serves plays stars features includes contains consists remains uses expects plans "
    "manufactures publishes specializes specialises competes flows"
)
