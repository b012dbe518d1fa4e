"""These are made-up HTML bodies: a modern newsletter, and pages that cost a parser much. Benchmarks use them too."""


def newsletter_page(stories, number=0):
    """Each number has a style sheet and colours of its own, as if it came from another sender."""
    ink, accent = f"#{0x202020 + number:06x}", f"#{0x0050A0 + number:06x}"
    sheet = f"""body, table, td {{ font-family: 'Helvetica Neue', Arial, sans-serif; margin: 0; padding: 0; }}
img {{ border: 0; height: auto; outline: none; }} .preview {{ display: none; max-height: 0; overflow: hidden; }}
.footer a {{ color: {accent}; text-decoration: underline; }} a[x-apple-data-detectors] {{ color: inherit !important; }}
@media only screen and (max-width: 600px) {{ .column {{ width: 100% !important; display: block !important; }} }}"""
    rows = "".join(
        f"""<tr><td class="column" style="padding:16px 24px;font-size:16px;line-height:24px;color:{ink}">
<img src="https://img.news.example/{story}.png" alt="" width="552" style="display:block;width:100%;border:0">
<h2 style="margin:0 0 8px;font-size:20px">Story{story}</h2><p style="margin:0">What happened this week, and
<strong>why it matters</strong> to you.</p><table role="presentation" cellpadding="0" cellspacing="0"><tr>
<td bgcolor="{accent}" style="border-radius:4px"><a href="https://click.news.example/c?s={story}&amp;t={"Ab9" * 30}="
style="color:#ffffff;padding:12px 20px;text-decoration:none">Read more</a></td></tr></table></td></tr>"""
        for story in range(stories)
    )
    return f"""<!doctype html><html><head><meta charset="utf-8"><title>News</title><style>{sheet}</style></head>
<body style="background:#f4f4f4"><div class="preview">This week</div><table width="600" bgcolor="#ffffff">{rows}
<tr><td class="footer"><a href="https://news.example/leave">Unsubscribe</a></td></tr></table></body></html>"""


def _many(pattern, count):
    return "".join(pattern.format(number) for number in range(count))


COSTLY_PAGES = {
    "nested blocks": lambda: "<div>" * 200_000,
    "unclosed formatting": lambda: "<p>" + _many("<b a={}>", 1000) + "<p>x" * 1000,
    "the same, with a quoted >": lambda: "<p>" + _many('<b z=">" a={}>', 1000) + "<p>x" * 1000,
    "a long tag that is reopened": lambda: f"<p><b a='{'x' * 50_000}'>" + "<p>x" * 5000,
    "attributes that are reopened": lambda: "<p>" + _many("<b z{} " + _many("a{} ", 35) + ">", 20) + "<p>x" * 3000,
    "those of a link": lambda: f"<p><a {_many('a{} ', 2000)}>" + "<p>x" * 3000,
    "attributes": lambda: f"<b {_many('a{} ', 30_000)}>",
    "attributes between quoted >": lambda: "<b " + _many("a{0} b{0} c{0} d{0} e{0}='>' ", 5000) + ">",
    "attributes of many body tags": lambda: _many("<body a{0} b{0} c{0} d{0} e{0} f{0}>", 4000),
    "distinct attributes": lambda: _many("<br a{0} b{0} c{0} d{0} e{0} f{0} g{0} h{0} i{0} j{0} k{0} l{0}>", 8000),
    "text that a table moves out": lambda: "<table>" + "x" * 150_000 + "x<!>" * 5000,
    "a long style sheet": lambda: f"<style>{_many('.a{}{{color:red}}', 110_000)}</style>",
    "distinct styles": lambda: _many("<br style='color:#{:06};font:1px a,b,c'>", 4000),
    "selectors": lambda: f"<style>p,{_many('div div ~ [a{}],div div,', 1000)}b{{color:red}}</style>" + "<div>" * 3000,
    "colours": lambda: "<table>" + _many("<td bgcolor=#{0:06}><font color=#{0:06}></font>", 1000),
}
