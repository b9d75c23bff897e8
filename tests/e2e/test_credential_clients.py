"""Real clients get a credential injected, and trust the run's CA with no set-up."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from api_server import PROXIED_NAME, SECRET, Authority, Tunnel, grant, serving
from harness import PYTHON
from test_programs import GIT, system_program

CURL = ["curl", "-sS", "--max-time", "20"]
BUNDLE = "/dev/certs/ca.pem"
SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
needs_system_bundle = pytest.mark.skipif(not SYSTEM_BUNDLE.exists(), reason=f"no {SYSTEM_BUNDLE}")


@pytest.fixture
def proxy(api):
    """The operator's proxy, by which `api` has a name like a real one's."""
    with serving(handler=Tunnel) as server:
        server.ports.append(api.server_port)
        yield server


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_s5_3_curl_is_let_in_with_the_credential_and_not_without(box, authority, api, host):
    endpoint = f"{host}:{api.server_port}"
    options = grant(box, authority, endpoint)
    urls = [f"https://{endpoint}/"] * 2
    result = box.run(*options, *CURL, "-H", "Authorization: Bearer unused", *urls).ok()
    assert (result.out, result.err) == ("welcome\n" * 2, "")
    box.joulebox("verify", result.bundle_path).ok()
    assert box.run("--net", endpoint, *CURL, urls[0]).ok().out == "who are you?\n"


def test_s5_3_plain_http_to_loopback_gets_each_of_two_credentials(box, authority):
    with serving() as plain:
        options = grant(box, authority, plain.endpoint)
        terms = ["--for", "localhost:*", "--header", "X-Api-Key"]
        box.joulebox("secret", "set", "key", *terms, input=b"second\n").ok()
        options += ["--net", "localhost:*", "--credential", "key"]
        assert box.run(*options, *CURL, plain.url).ok().out == "welcome\n"
        assert plain.requests[0]["X-Api-Key"] == "second"


def test_s5_3_an_address_has_its_credential_however_it_was_spelt(user_box, authority):
    with serving() as plain:
        options = grant(user_box, authority, f"[::ffff:127.0.0.1]:{plain.server_port}")
        url = f"http://127.0.0.1:{plain.server_port}"
        assert user_box.run(*options, *CURL, url).ok().out == "welcome\n"


def test_another_protocol_is_told_why_it_is_refused(user_box, authority, api):
    code = f"""
        import socket
        client = socket.create_connection(("localhost", {api.server_port}))
        client.send(b"SSH-2.0-client\\r\\n")
        client.recv(1)
    """
    result = user_box.python(code, *grant(user_box, authority, api.endpoint), quiet=False)
    assert "a credential's endpoint takes only HTTP" in result.ok().err


def test_a_credential_for_every_port_says_what_it_costs(user_box, authority):
    for port, said in (("*", True), ("443", False)):
        options = grant(user_box, authority, f"{PROXIED_NAME}:{port}")
        result = user_box.run(*options, "true", quiet=False).ok()
        assert ("not ssh" in result.err) == said


@pytest.mark.parametrize("endpoint", ["localhost:{}", "127.0.0.1:{}", "localhost:*"])
def test_s5_3_a_credential_never_leads_to_the_units_own_server(user_box, authority, endpoint):
    with serving() as first, serving() as second:
        port, other = first.server_port, second.server_port
    options = grant(user_box, authority, endpoint.format(port))
    code = f"""
        import http.client, socket
        server = socket.create_server(("127.0.0.1", {port}))
        client = http.client.HTTPConnection("{endpoint.split(":")[0]}", {port})
        client.request("GET", "/")
        print(server.accept()[0].recv(1000))
    """
    result = user_box.python(code, *options, "--listen", port).expect(125)
    assert f"would receive the secret api: drop --listen {port}" in result.err
    if "*" not in endpoint:
        user_box.run(*options, "--listen", other, "true").ok()


def test_s5_3_git_clones_over_https(box, authority, api):
    box.write("repo/file", "content\n")
    box.host("sh", "-c", f"cd repo && {GIT} init -q && git add . && {GIT} commit -qm one").ok()
    api.repository = box.work / "repo/.git"
    script = f"git clone -q {api.url}/repo.git /tmp/copy && cat /tmp/copy/file"
    assert box.sh(script, *grant(box, authority, api.endpoint)).ok().out == "content\n"


def wheel():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("private.py", "print('installed')")
        info = "private-1.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: private\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return data.getvalue()


@pytest.mark.users_in_turn
def test_s5_3_pip_installs_from_a_private_index(box, authority, api):
    if box.host(PYTHON, "-c", "import pip").status:
        pytest.skip("python3-pip is not installed")
    name = "private-1-py3-none-any.whl"
    api.files["/simple/private/"] = f'<!DOCTYPE html><a href="/{name}">{name}</a>'.encode()
    api.files[f"/{name}"] = wheel()
    pip = f"{PYTHON} -m pip -q --disable-pip-version-check install -i {api.url}/simple"
    script = f"{pip} -t /tmp/site private && {PYTHON} /tmp/site/private.py"
    assert box.sh(script, *grant(box, authority, api.endpoint)).ok().out == "installed\n"


def test_s5_3_python_accepts_the_ca_under_strict_checking(box, authority, api):
    code = f"""
        import ssl, urllib.request
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        print(urllib.request.urlopen("{api.url}", context=context).read())
    """
    assert box.python(code, *grant(box, authority, api.endpoint)).ok().out == "b'welcome\\n'\n"


def test_s5_3_node_fetches(box, authority, api):
    code = f"fetch('{api.url}').then(reply => reply.text()).then(console.log)"
    options = grant(box, authority, api.endpoint)
    assert box.run(*options, system_program("node"), "-e", code).ok().out == "welcome\n\n"


def test_s5_3_go_asks_a_private_module_proxy(box, authority, api):
    go = system_program("go", "/usr/local/go/bin")
    api.files["/joulebox.test/m/@v/list"] = b"v1.2.3\n"
    api.files["/joulebox.test/m/@v/v1.2.3.info"] = b'{"Version": "v1.2.3"}'
    api.files["/joulebox.test/m/@v/v1.2.3.mod"] = b"module joulebox.test/m\n"
    options = grant(box, authority, api.endpoint)
    options += ["--env", f"GOPROXY={api.url}", "--env", "GOSUMDB=off"]
    result = box.run(*options, go, "list", "-m", "joulebox.test/m@latest")
    assert result.ok().out == "joulebox.test/m v1.2.3\n"


def java_keystore():
    java = Path(system_program("java")).resolve()
    keystore = (java.parents[1] / "lib/security/cacerts").resolve()
    if not keystore.is_relative_to("/etc"):
        pytest.skip("this Java has a keystore of its own")
    return keystore


@pytest.mark.parametrize("host", [PROXIED_NAME, "localhost"], ids=["with-sni", "without"])
def test_s5_3_java_connects_and_prints_nothing_else(user_box, authority, api, proxy, host):
    java_keystore()
    system_program("javac")
    endpoint = f"{host}:{api.server_port}"
    user_box.env["HTTPS_PROXY"] = proxy.url
    body = f'new java.net.URL("https://{endpoint}").openStream().transferTo(System.out);'
    main = f"public static void main(String[] args) throws Exception {{ {body} }}"
    user_box.write("Main.java", f"class Main {{ {main} }}")
    options = [*grant(user_box, authority, endpoint), "--read", "."]
    result = user_box.run(*options, "java", "Main.java", timeout=120).ok()
    assert (result.out, result.err) == ("welcome\n", "")


def test_javas_keystore_gains_two_roots_and_keeps_its_checksum(user_box, authority, api):
    command = ["keytool", "-list", "-keystore", java_keystore(), "-storepass", "changeit"]
    before = user_box.host(*command).ok().out.count("trustedCertEntry")
    after = user_box.run(*grant(user_box, authority, api.endpoint), *command).ok()
    assert after.out.count("trustedCertEntry") == before + 2


@needs_system_bundle
@pytest.mark.parametrize("wide", [[], ["--read", "/"]], ids=["default", "read-all"])
def test_an_emptied_environment_still_trusts_the_ca(box, authority, api, wide):
    options = [*grant(box, authority, api.endpoint), *wide]
    before = SYSTEM_BUNDLE.read_text()
    assert box.run(*options, "env", "-i", *CURL, api.url).ok().out == "welcome\n"
    script = f'cat "$SSL_CERT_FILE"; ! chmod 666 {BUNDLE} && ! truncate -s0 {BUNDLE}'
    bundle = box.sh(script, *options).ok().out
    assert bundle.count("BEGIN") == before.count("BEGIN") + 2
    assert SYSTEM_BUNDLE.read_text() == before


def test_the_bundle_is_there_when_none_of_etc_is_granted(box, authority, api):
    grants = box.joulebox("plan", "--json").ok().json["grants"]
    grants["storage"]["read"] = [g for g in grants["storage"]["read"] if not g.startswith("/etc")]
    options = ["--grants", box.write("grants.json", json.dumps(grants))]
    options += grant(box, authority, api.endpoint)
    assert box.run(*options, *CURL, api.url).ok().out == "welcome\n"


def test_the_users_variable_wins(user_box, authority, api):
    options = [*grant(user_box, authority, api.endpoint), "--env", "PIP_CERT=/mine"]
    assert user_box.sh("echo $PIP_CERT $SSL_CERT_FILE", *options).ok().out == f"/mine {BUNDLE}\n"


def test_only_certificates_are_copied_from_the_operators_file(box, authority, api):
    key = authority.key.read_text()
    text = f"# note\n{key}-----BEGIN CERTIFICATE-----\nAAAA\n{key}-----END CERTIFICATE-----\n"
    box.env["SSL_CERT_FILE"] = box.write("roots", text + authority.ca.read_text() + key)
    bundle = box.run("--net", api.endpoint, "cat", BUNDLE).ok().out
    assert bundle.startswith(authority.ca.read_text())
    assert not any(line in bundle for line in key.splitlines())


@needs_system_bundle
def test_a_run_that_needs_no_other_roots_gets_no_file(user_box, authority, api):
    def seen(*options, roots=None):
        script = "echo $NODE_EXTRA_CA_CERTS; test ! -e /dev/certs"
        return user_box.sh(script, *options, env={"SSL_CERT_FILE": roots}, quiet=False).ok()

    net = ["--net", api.endpoint]
    assert seen(*net).out == seen(roots=authority.ca).out == "\n"
    assert seen(*net, roots=SYSTEM_BUNDLE).out == f"{SYSTEM_BUNDLE.resolve()}\n"
    assert "SSL_CERT_FILE names /gone" in seen(*net, roots="/gone").err


def test_s5_3_an_untrusted_upstream_never_gets_the_secret(box, authority):
    with serving(Authority(box.root / "stranger")) as impostor:
        options = grant(box, authority, impostor.endpoint)
        script = f"for i in 1 2 3; do curl -sk {impostor.url}; done; true"
        result = box.sh(script, *options, quiet=False).ok()
        assert impostor.requests == []
        assert result.err.count(impostor.endpoint) == 1
        assert "certificate" in result.err
        box.env["SSL_CERT_FILE"] = box.root / "stranger/ca.pem"
        assert box.run(*options, *CURL, impostor.url).ok().out == "welcome\n"


def test_s5_3_the_secret_passes_the_operators_proxy_encrypted(box, authority, api, proxy):
    endpoint = f"{PROXIED_NAME}:{api.server_port}"
    box.env["HTTPS_PROXY"] = proxy.url
    result = box.run(*grant(box, authority, endpoint), *CURL, f"https://{endpoint}/")
    assert result.ok().out == "welcome\n"
    assert proxy.requests == [endpoint]
    assert proxy.carried
    assert SECRET.encode() not in proxy.carried


def test_s5_3_an_endpoint_without_a_credential_is_not_intercepted(box, authority, api):
    with serving(authority) as other:
        code = f"""
            import http.client
            for endpoint in "{api.endpoint}", "{other.endpoint}":
                client = http.client.HTTPSConnection(endpoint)
                client.request("GET", "/")
                print(client.sock.getpeercert(True).hex(), client.getresponse().status)
        """
        options = [*grant(box, authority, api.endpoint), "--net", other.endpoint]
        injected, passed = box.python(code, *options).ok().out.splitlines()
        assert passed == f"{authority.leaf_der.hex()} 401"
        assert injected.endswith(" 200")
        assert authority.leaf_der.hex() not in injected
        assert "Authorization" not in other.requests[0]
