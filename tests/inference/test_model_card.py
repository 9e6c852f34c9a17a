from cxr_jax.data.examples import Example
from cxr_jax.inference import markdown
from cxr_jax.inference.population import population_of


def test_a_users_text_stays_text():
    assert markdown.text("<b>a|b</b>\n# [x](http://y) _i_ Lung_Mass") == (
        r"&lt;b&gt;a\|b&lt;/b&gt; # \[x\](http\://y) \_i\_ Lung_Mass"
    )


def test_the_population_names_only_fixed_groups_of_several_patients():
    rows = [("7", "F")] * 6 + [("93", "Zyxwv")]
    examples = [
        Example(str(n), patient=str(n), metadata={"Patient Age": age, "Gender": sex})
        for n, (age, sex) in enumerate(rows)
    ]
    assert population_of(examples) == {
        "age": {"under 18": 6, "other or unknown": 1},
        "sex": {"female": 6, "other or unknown": 1},
        "view": {},
    }
