// The small parts that every page is made of.
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

import { now } from "../api/status.ts";
import { duration, sentence } from "../lib/format.ts";
import type { Loaded } from "../lib/load.ts";

interface Titled {
  title: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({
  title,
  beside,
  actions,
  children,
}: Titled & { beside?: ComponentChildren }) {
  useEffect(() => void (document.title = `${title} · Redoubt`), [title]);
  return (
    <>
      <header class="heading">
        <h1>{title}</h1>
        {beside}
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export const Card = ({ title, actions, children }: Titled) => (
  <section class="card" aria-label={title}>
    <header class="heading">
      <h2>{title}</h2>
      <div class="actions">{actions}</div>
    </header>
    {children}
  </section>
);

export type Tone = "good" | "warning" | "bad" | "plain";

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Notice = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    {children}
  </div>
);

export const Empty = ({ children }: { children: ComponentChildren }) => (
  <div class="empty">{children}</div>
);

/** What has been loaded, or that it is coming, or why it has not. */
export function Show<T>(props: { of: Loaded<T>; children: (data: T) => ComponentChildren }) {
  const { data, error, reload } = props.of;
  return (
    <>
      {error !== undefined && (
        <Notice tone="bad">
          <span>{sentence(error)}</span>
          <button onClick={reload}>Try again</button>
        </Notice>
      )}
      {data !== undefined && props.children(data)}
      {data === undefined && error === undefined && (
        <div class="empty loading" role="status">
          Loading…
        </div>
      )}
    </>
  );
}

/** Rows with no value are left out. */
export const Facts = ({ of }: { of: [string, ComponentChildren][] }) => (
  <dl class="facts">
    {of.map(
      ([name, value]) =>
        value !== undefined &&
        value !== false && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

export function Ago({ time }: { time: string }) {
  const seconds = (now() - Date.parse(time)) / 1000;
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {seconds > -1 ? `${duration(Math.abs(seconds))} ago` : `in ${duration(-seconds)}`}
    </time>
  );
}

export function Clock({ time }: { time: string }) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date(now()).toDateString();
  const style = { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" } as const;
  return (
    <time dateTime={time} title={time}>
      {date.toLocaleString(undefined, { ...style, hourCycle: "h23" })}
    </time>
  );
}

/** With no `of`, there is no limit to draw it against. */
export function Meter(props: {
  label: string;
  used: number;
  of: number;
  as: (n: number) => string;
}) {
  const { label, used, of, as } = props;
  return (
    <span class="meter">
      <span>
        {as(used)}
        {of > 0 && <small> of {as(of)}</small>}
      </span>
      {of > 0 && (
        <progress aria-label={label} class={used > 0.9 * of ? "bad" : ""} max={of} value={used} />
      )}
    </span>
  );
}

/** Text to paste somewhere. */
export function Snippet({ label, text }: { label: string; text: string }) {
  const [copied, setCopied] = useState<string>();
  const copy = () => void navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <div class="snippet">
      <pre tabIndex={0} role="region" aria-label={label}>
        {text}
      </pre>
      <button type="button" aria-label={`Copy: ${label}`} onClick={copy}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** Links to the parts of one page. */
export const Tabs = (props: { label: string; of: [string, string][]; current: string }) => (
  <nav class="tabs" aria-label={props.label}>
    {props.of.map(([title, href]) => (
      <a key={href} href={href} aria-current={href === props.current ? "page" : undefined}>
        {title}
      </a>
    ))}
  </nav>
);

export function Choice<T extends string>(props: {
  label: string;
  of: readonly (readonly [T, string])[];
  value: T;
  onChange: (value: T) => void;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.value}
      onChange={(event) => props.onChange(event.currentTarget.value as T)}
    >
      {props.of.map(([value, title]) => (
        <option key={value} value={value}>
          {title}
        </option>
      ))}
    </select>
  );
}
