#pragma once

#include <string_view>

namespace gpufuzz {

/// It is written as text, so it cannot have quotes, `&`, `<` or `>`.
constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; --paper: #fff; --ink: #1b2028; --soft: #586070; --rule: #d5d9e0;
  --panel: #f4f5f8; --red: #c1232d; --green: #19713c; --amber: #a85f00; --blue: #2a66c4; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14171c; --ink: #e4e7ec; --soft: #9ba3b1; --rule: #363c47; --panel: #1e222a;
    --red: #ff7c82; --green: #5cc98a; --amber: #f0b044; --blue: #74a7f5; } }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 1.5rem 1rem 3rem; max-width: 60rem; background: var(--paper);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
header { border-left: 8px solid; padding: .6rem 1.2rem; background: var(--panel); }
header.good { color: var(--green); }
header.failing, .red { color: var(--red); }
header.broken, .amber { color: var(--amber); }
header p, header ul { color: var(--ink); margin: .3rem 0; }
h1 { margin: 0; font-size: 2rem; line-height: 1.25; }
h2 { margin: 2.2rem 0 .6rem; font-size: 1.3rem; }
h3 { margin: 1.3rem 0 .4rem; font-size: 1rem; }
a { color: var(--blue); }
code, pre, svg, .values, .id { font-family: ui-monospace, DejaVu Sans Mono, monospace; }
code, pre, .values { font-size: 13px; }
pre { margin: 0; padding: .7rem .9rem; background: var(--panel); overflow-x: auto; }
.command { display: block; padding: .25rem .6rem; background: var(--panel); white-space: pre-wrap;
  -webkit-user-select: all; user-select: all; cursor: copy; }
.finding { margin: 1rem 0; padding: .7rem 1rem; border: 1px solid var(--rule); border-radius: 6px; }
summary { cursor: pointer; }
.id { font-weight: 700; }
.soft, figcaption, dt { color: var(--soft); }
dl { display: grid; grid-template-columns: minmax(6rem, max-content) minmax(60%, 1fr);
  gap: .3rem 1rem; margin: .6rem 0; }
dd { margin: 0; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; overflow-wrap: break-word; }
th, td { padding: .25rem .8rem .25rem 0; text-align: left; vertical-align: top;
  border-bottom: 1px solid var(--rule); }
th { color: var(--soft); font-weight: 500; }
.values { width: auto; margin-top: .5rem; white-space: nowrap; }
.values td { padding: .2rem .6rem; text-align: right; }
td.wrong { color: var(--red); font-weight: 700; }
.columns { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr));
  gap: 0 2rem; }
.counts { columns: 17rem; column-gap: 2rem; }
.count { display: grid; grid-template-columns: 9rem 1fr 4.5rem; gap: .4rem; align-items: center;
  font-size: 13px; break-inside: avoid; }
.count i { height: 8px; background: var(--blue); }
.count span:last-child { text-align: right; }
figure { margin: 0; }
figcaption { font-size: 13px; }
svg { display: block; font-size: 12px; fill: var(--ink); }
svg text { white-space: pre; }
svg .end { text-anchor: end; }
svg .middle { text-anchor: middle; }
svg .soft, svg .right { fill: var(--soft); }
svg .stripe { fill: var(--panel); }
svg .lane { fill: var(--rule); }
svg .work { fill: var(--blue); }
svg .held, svg .stall { fill: var(--amber); }
svg .stall { opacity: .22; }
svg .wrong, svg .alarm { fill: var(--red); }
svg .expected { fill: none; stroke: var(--blue); stroke-width: 1.3; }
svg .rule { stroke: var(--rule); }
svg .miss { stroke: var(--red); opacity: .35; }
svg .life { stroke: var(--soft); stroke-width: 3; }
svg .garbage { stroke: var(--soft); stroke-dasharray: 2 3; stroke-width: 1.5; }
svg .cut { stroke: var(--ink); stroke-width: 2.5; }
svg .cut.alarm { stroke: var(--red); }
)";

}  // namespace gpufuzz
