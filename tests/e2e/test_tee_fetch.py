"""`joulebox tee fetch`, against a mock of the vendors' services on the loopback.

Every call names the mock with --url. The mock is also the proxy for all other hosts, and refuses to
be one, so even a fault that lost the option would reach nothing else.
"""

import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from fake_tokens import Nvidia
from fake_vendor import Amd, Holder, Intel
from surface import expect_members
from tee_verifier import Verifier, folder_bytes


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, headers = self.server.routes.get(self.path, (404, b"", {}))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mock(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.asked = []

    def offer(self, path, body, status=200, **headers):
        self.routes[path] = status, body, headers

    def fetch(self, box, kind, *words, url=None, **env):
        env |= {"all_proxy": self.url, "no_proxy": "127.0.0.1"}
        url = self.url + "/" if url is None else url
        return box.joulebox("tee", "fetch", "--url", url, "--kind", kind, *words, env=env)


@pytest.fixture
def mock():
    with Mock() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def offer_amd(mock, amd, query=""):
    service = f"/{'vlek' if amd.vlek else 'vcek'}/v1/{amd.name}"
    chip = amd.chip_id[: 8 if amd.name == "Turin" else 64].hex()
    mock.offer(f"{service}/{chip}?{query}", amd.leaf.der)
    mock.offer(f"{service}/cert_chain", amd.intermediate.pem + amd.root.pem)
    mock.offer(f"{service}/crl", amd.root.revocation_list())


def offer_intel(mock, intel, ca="platform"):
    files = intel.collateral()
    chain = {"tcb-info-issuer-chain": urllib.parse.quote(files["tcb_signing_chain.pem"])}
    tdx, sgx = "/tdx/certification/v4", "/sgx/certification/v4"
    mock.offer(f"{tdx}/tcb?fmspc={intel.FMSPC.hex()}", files["tcb_info.json"], **chain)
    mock.offer(f"{tdx}/qe/identity", files["qe_identity.json"])
    mock.offer(f"{sgx}/pckcrl?ca={ca}&encoding=der", files["pck_crl.der"])
    mock.offer(f"{sgx}/rootcacrl", files["root_crl.der"].hex().encode())
    return files


@pytest.mark.parametrize(
    ("product", "query"),
    [
        ("Milan", "blSPL=3&teeSPL=1&snpSPL=8&ucodeSPL=209"),
        ("Genoa", "blSPL=3&teeSPL=1&snpSPL=8&ucodeSPL=209"),
        ("Turin", "fmcSPL=1&blSPL=2&teeSPL=3&snpSPL=4&ucodeSPL=209"),
    ],
)
def test_amds_files_are_enough_to_verify(mock, user_box, product, query):
    amd = Amd(product)
    verify = Verifier(user_box, "sev-snp").pin(amd)
    offer_amd(mock, amd, query)
    result = mock.fetch(user_box, "sev-snp", verify.file(amd.report()), "--out", "amd").ok()
    assert (result.out, result.err) == ("amd/amd_chain.pem\namd/amd_crl.der\n", "")
    assert verify.facts(amd.report(), "--collateral", "amd")["status"] == "NotRevoked"
    old = verify.file(amd.report(version=2))
    assert "give --product" in mock.fetch(user_box, "sev-snp", old, "--out", "amd").expect(1).err
    mock.fetch(user_box, "sev-snp", old, "--out", "amd", "--product", product.lower()).ok()


@pytest.mark.parametrize("vlek", [True, False])
def test_a_leaf_that_amd_cannot_give_is_left_to_the_user(mock, user_box, vlek):
    amd = Amd(vlek=vlek)
    amd.chip_id = bytes(64)
    verify = Verifier(user_box, "sev-snp").pin(amd)
    offer_amd(mock, amd)
    result = mock.fetch(user_box, "sev-snp", verify.file(amd.report()), "--out", "amd").ok()
    assert "with --cert" in result.err and len(mock.asked) == 2
    verify.facts(amd.report(), "--collateral", "amd", "--cert", amd.leaf.der)


def test_intels_files_are_enough_to_verify_and_verifying_asks_nothing(mock, box):
    intel = Intel()
    verify = Verifier(box, "tdx").pin(intel)
    files = offer_intel(mock, intel)
    result = mock.fetch(box, "tdx", verify.file(intel.quote()), "--out", "intel", "--json").ok()
    expect_members("tee fetch", result.json)
    assert sorted(result.json["files"]) == sorted(f"intel/{name}" for name in files)
    assert folder_bytes(box.work / "intel") == files
    assert verify.facts(intel.quote(), "--collateral", "intel")["status"] == "UpToDate"
    assert sorted(mock.asked) == sorted(mock.routes)


def test_a_processors_quote_gets_that_authoritys_list(mock, user_box):
    intel = Intel()
    intel.intermediate = Holder("Intel SGX PCK Processor CA", 256, intel.root, ca=True)
    offer_intel(mock, intel, "processor")
    mock.fetch(user_box, "tdx", user_box.write("quote", intel.quote()), "--out", "intel").ok()


def test_nvidias_keys_are_enough_to_verify(mock, user_box):
    nvidia = Nvidia()
    mock.offer("/.well-known/jwks.json", nvidia.jwks)
    assert "without TLS" in mock.fetch(user_box, "nvidia-gpu", "--out", "keys").ok().err
    Verifier(user_box, "nvidia-gpu").facts(nvidia.answer(), "--jwks", "keys/jwks.json")


def test_a_bad_answer_is_named_and_changes_no_file(mock, user_box):
    intel = Intel()
    quote = user_box.write("quote", intel.quote())
    files = offer_intel(mock, intel)
    mock.fetch(user_box, "tdx", quote, "--out", "intel").ok()
    first, identity, _, last = mock.routes
    for words, path, answer in [
        ("404", last, (404, b"", {})),
        ("not a revocation list", last, (200, b"<html>", {})),
        ("redirect", last, (302, b"", {"Location": f"{mock.url}/elsewhere"})),
        ("larger than the limit", last, (200, bytes(2**20 + 1), {})),
        ("not a JSON object", identity, (200, b"<html>", {})),
        ("Issuer-Chain is missing", first, (200, b"{}", {})),
    ]:
        offer_intel(mock, intel)
        mock.routes[path] = answer
        said = mock.fetch(user_box, "tdx", quote, "--out", "intel").expect(1).err
        assert words in said and mock.url + path in said
        assert folder_bytes(user_box.work / "intel") == files
    assert "/elsewhere" not in mock.asked


def test_mistakes_are_named_before_anything_is_asked(mock, user_box):
    user_box.write("junk", "junk")
    for status, words, kind, *rest in [
        (2, "--out must name", "nvidia-gpu"),
        (2, "name the file", "tdx", "--out=out"),
        (2, "Arm has no service", "arm-cca", "--out=out"),
        (2, "--product must be", "sev-snp", "junk", "--out=out", "--product=Rome"),
        (2, "given twice", "nvidia-gpu", "--out=out", "--url", mock.url),
        (1, "truncated", "tdx", "junk", "--out=out"),
    ]:
        assert words in mock.fetch(user_box, kind, *rest).expect(status).err
    for url in f"file://{user_box.work}", mock.url + "/?a", mock.url.removeprefix("http://"):
        assert "--url must" in mock.fetch(user_box, "nvidia-gpu", "--out=o", url=url).expect(2).err
    result = mock.fetch(user_box, "nvidia-gpu", "--out=out", PATH=user_box.home)
    assert "needs curl" in result.expect(1).err
    assert mock.asked == [] and not (user_box.work / "out").exists()
