"""What `verify` notices, and how it tells another release from a forger."""

import pytest
from handed_over import CONTRACT, Package, make_key


@pytest.fixture
def package(sd):
    """Signed, with a miss that holds the verdict."""
    made = Package(sd, busbw=300.0)
    made.sign()
    return made


def accept(verdict):
    verdict["verdict"] = "accept"
    for gate in verdict["gates"]:
        gate.update(state="pass", effect="accept")


def name_another_release(package):
    package.edit("seal.json", lambda seal: seal["shakedown"].update(version="0.0.9"))


def test_a_changed_byte_in_any_file(package):
    files = {name: data for name, data in package.files().items() if data is not False}
    assert len(files) >= 12
    for name, data in files.items():
        at = len(data) // 2
        (package.path / name).write_bytes(
            data[:at] + (b"1" if data[at : at + 1] == b"0" else b"0") + data[at + 1 :]
        )
        flaws = package.flaws()
        assert ("changed", name) in flaws or name in ("SHA256SUMS", "signatures/provider.sig")
        (package.path / name).write_bytes(data)
    package.verify()


@pytest.mark.parametrize(
    ("script", "flaw"),
    [
        ("touch .hidden", ("extra", ".hidden")),
        ("touch ._seal.json", ("extra", "._seal.json")),
        ("touch signatures/readme", ("extra", "signatures/readme")),
        ("mkdir signatures/d; touch signatures/d/x.sig", ("extra", "signatures/d/x.sig")),
        ("rm report.html", ("missing", "report.html")),
        ("rm journal.*", ("missing", "journal.jsonl")),
        ("mv report.html ..; ln -s ../report.html", ("link", "report.html")),
        ("mv signatures ..; ln -s ../signatures", ("link", "signatures")),
        ("ln -s provider.sig signatures/buyer.sig", ("link", "signatures/buyer.sig")),
        ("rm seal.json; mkfifo seal.json", ("special", "seal.json")),
        (": >SHA256SUMS", ("sums", "SHA256SUMS")),
        ("sha256sum ../pod.yaml >>SHA256SUMS", ("sums", "SHA256SUMS")),
        ("rm -r signatures", ("unsigned", None)),
        ("cp signatures/{provider,buyer}.sig", ("signer", "signatures/buyer.sig")),
        (
            "ssh-keygen -Y sign -n file -f ../buyer <SHA256SUMS >signatures/buyer.sig",
            ("signature", "signatures/buyer.sig"),
        ),
    ],
)
def test_flaws(package, script, flaw):
    package.shell(script)
    assert flaw in package.flaws()


def test_an_unknown_signer_fails_beside_a_known_one(sd, package):
    make_key(sd.folder / "stranger")
    package.sign(name="stranger")
    assert package.flaws() == [("signer", "signatures/stranger.sig")]
    assert "unknown signer" in package.told(status=1)
    package.sign("--allowed-signers", "signers", name="buyer", status=1)


def test_an_edited_verdict_fails_though_an_allowed_key_signs_it(package):
    package.edit("seal.json", lambda seal: accept(seal["judgement"]))
    package.sign_afresh()
    result = package.verify("--sealed-by", "0.1.0", status=1)
    assert result["integrity"]["intact"]
    assert result["recomputation"]["state"] == "contradicted"
    difference = {"gate": "allreduce", "field": "state", "sealed": "pass", "recomputed": "fail"}
    assert difference in result["recomputation"]["differences"]
    package.sign(name="buyer", status=1)


def test_an_edited_figure_is_named(package):
    def flatter(seal):
        gates = {gate["id"]: gate for gate in seal["judgement"]["gates"]}
        gates["allreduce"]["failures"][0]["value"] = 439

    package.edit("seal.json", flatter)
    package.sign_afresh()
    told = package.told(status=1)
    assert "allreduce: failures[0].value is sealed as 439, and recomputes as 300" in told


@pytest.mark.parametrize("another_release", [False, True])
@pytest.mark.parametrize("file", ["report.html", "summary.json"])
def test_a_page_or_summary_with_another_verdict(package, file, another_release):
    if file == "report.html":
        package.shell("sed -i 's,Hold</h1>,Accept</h1>,' report.html")
    else:
        package.edit("imported/*/summary.json", accept)
    if another_release:
        name_another_release(package)
    package.sign_afresh()
    again = package.verify("--sealed-by", "0.0.9", status=1)["recomputation"]
    assert again["state"] == "contradicted"
    assert file in again["false_files"][0]


def test_naming_another_release_excuses_nothing_until_the_verifier_does(package):
    name_another_release(package)
    package.edit("seal.json", lambda seal: accept(seal["judgement"]))
    package.shell("sed -i s/hold/accept/gI report.html")
    package.sign_afresh()
    result = package.verify(status=1)
    assert result["integrity"]["intact"]
    assert result["recomputation"]["state"] == "unconfirmed"
    assert "need not be tampering" in package.told("--sealed-by", "0.0.8", status=1)
    told = package.told("--sealed-by", "0.0.9", status=0)
    assert told.startswith("UNCONFIRMED")
    assert "verdict is sealed as accept, and recomputes as hold" in told


def test_another_release_may_word_and_draw_differently(package):
    name_another_release(package)
    package.edit("seal.json", lambda seal: seal["judgement"]["gates"][0].update(rule="reworded"))
    package.shell("echo '<p>drawn differently' >>report.html")
    package.sign_afresh()
    assert package.verify()["recomputation"]["report"] == "same-verdict"
    assert "only its title and heading were checked" in package.told(status=0)


@pytest.mark.parametrize(
    "script", ["rm seal.json", "echo '{\"version\": 2}' >seal.json", "rm inputs/*"]
)
def test_a_verdict_that_cannot_be_recomputed_does_not_pass(package, script):
    package.shell(script)
    package.sign_afresh()
    assert package.verify(status=1)["recomputation"]["state"] == "not-made"


def test_the_verdict_is_of_the_sealed_day_and_expired_waivers_are_listed(sd):
    package = Package(sd, busbw=300.0)
    waiver = "waivers: [{gate: allreduce, owner: ana, impact: i, remedy: r, expires: 2020-03-01}]"
    sd("note", "ev", "--waivers", sd.write("waivers.yaml", waiver), status=0)
    package.sign("--at", "2020-02-01")
    assert package.verify("--at", "2020-03-01")["expired_waivers"] == []
    result = package.verify()
    assert result["expired_waivers"] == [
        {"gate": "allreduce", "owner": "ana", "expires": "2020-03-01"}
    ]
    again = result["recomputation"]
    assert (again["verdict"], again["verdict_now"]) == ("conditional", "hold")


def test_bad_usage(sd, package):
    for line in ("ev", "--allowed-signers absent ev", "--allowed-signers signers absent.tgz"):
        assert sd("verify", *line.split(), status=2).stdout == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_allowed_signers_may_be_saved_on_windows(sd, encoding):
    package = Package(sd)
    package.sign(name="buyer")
    signers = sd.folder / "signers"
    text = signers.read_text().replace("\n", "\r\n")
    signers.write_bytes(text.encode(encoding))
    package.verify("--require", "buyer")
    signers.write_bytes(text.replace("buyer ", "broker ").encode(encoding))
    assert package.flaws() == [("signer", "signatures/buyer.sig")]


def test_an_accept_that_rests_on_an_amendment_says_so(sd):
    package = Package(sd, busbw=300.0)
    lowered = sd.write("low.yaml", CONTRACT.replace("440 GB/s", "290 GB/s"))
    sd("note", "ev", "--amend", lowered, "--as", "provider", "A typing error", status=0)
    package.sign()
    again = package.verify()["recomputation"]
    [amendment] = again["amendments"]
    assert (again["verdict"], amendment["by"]) == ("accept", "provider")
    assert "440 GB/s" in amendment["changes"][0]
    assert amendment["changes"][0] in package.told(status=0)


def test_adding_to_an_archive_says_to_unpack_it(sd):
    Package(sd).shell("tar czf ../ev.tgz .")
    assert "unpack it" in sd("note", "ev.tgz", "--repair", "A cable", status=2).stderr
    assert "unpack it" in sd("import", "ev.tgz", "ar.log", status=2).stderr
