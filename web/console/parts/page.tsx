import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { words } from '../format.js';
import type { Query } from '../use-query.js';

interface Section {
  title: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({
  title,
  about,
  actions,
  children,
}: Section & { about?: ComponentChildren }): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Flashgate console`;
  }, [title]);
  // The page does not reload between views, so moving the focus is what announces the new view to a screen reader.
  useEffect(() => {
    if (document.activeElement?.matches('body, a')) heading.current?.focus();
  }, []);
  return (
    <>
      <header class="heading">
        <div>
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {about && <p class="quiet">{about}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export const Card = ({ title, actions, children }: Section): JSX.Element => (
  <section class="card" aria-label={title}>
    <header class="heading">
      <h2>{title}</h2>
      {actions && <div class="actions">{actions}</div>}
    </header>
    {children}
  </section>
);

export const Badge = ({ code }: { code: string }): JSX.Element => (
  <span class="badge" data-code={code}>
    {words(code)}
  </span>
);

export const Problem = ({ text }: { text?: string }): JSX.Element | null =>
  text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;

/** After an error the old data stays visible, with a warning that it may be out of date. */
export function Loaded<Data>(props: {
  query: Query<Data>;
  children(data: Data): ComponentChildren;
}): JSX.Element {
  const { data, error } = props.query;
  return (
    <>
      <Problem
        text={error && `${data === undefined ? '' : 'What you see may be out of date. '}${error.message}`}
      />
      {data === undefined ? !error && <p class="quiet">Loading…</p> : props.children(data)}
    </>
  );
}

/** Leaves out the facts that have no value. */
export const Facts = ({
  facts,
  kind = 'facts',
}: {
  facts: Record<string, ComponentChildren>;
  kind?: 'facts' | 'tiles';
}): JSX.Element => (
  <dl class={kind}>
    {Object.entries(facts).map(
      ([name, value]) =>
        value && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);
