import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { useLanguage } from './language.js';
import type { Question } from './use-purchase.js';

interface Provider {
  render(box: HTMLElement, options: object): string;
  remove(widgetId: string): void;
}

const PROVIDERS = {
  TURNSTILE: { global: 'turnstile', script: 'https://challenges.cloudflare.com/turnstile/v0/api.js' },
  HCAPTCHA: { global: 'hcaptcha', script: 'https://js.hcaptcha.com/1/api.js' },
};

export type HostedKind = keyof typeof PROVIDERS;
export const isHosted = (kind: string): kind is HostedKind => kind in PROVIDERS;

const loading = new Map<HostedKind, Promise<Provider>>();

/** Loads the script on demand, so that the pages of other sales do not call a third party. */
function load(kind: HostedKind): Promise<Provider> {
  const { global, script } = PROVIDERS[kind];
  const globals = window as unknown as Record<string, unknown>;
  const pending =
    loading.get(kind) ??
    new Promise<Provider>((resolve, reject) => {
      globals[`${global}Ready`] = () => resolve(globals[global] as Provider);
      const element = document.createElement('script');
      element.src = `${script}?render=explicit&onload=${global}Ready`;
      element.onerror = () => {
        loading.delete(kind);
        reject(new Error(`${script} did not load.`));
      };
      document.head.append(element);
    });
  loading.set(kind, pending);
  return pending;
}

export function HostedCheck({ kind, question }: { kind: HostedKind; question: Question }): VNode {
  const { words } = useLanguage();
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const rendering = load(kind).then((provider) => {
      if (!box.current) return undefined;
      const { siteKey, cData } = question.challenge;
      const id = provider.render(box.current, {
        sitekey: siteKey,
        ...(cData && { cData }),
        callback: question.answer,
      });
      return () => provider.remove(id);
    });
    rendering.catch(question.fail);
    return () => void rendering.then((remove) => remove?.()).catch(() => {});
  }, [kind, question]);
  return (
    <>
      <p class="prompt">{words.completeTheCheck}</p>
      <div ref={box} />
    </>
  );
}
