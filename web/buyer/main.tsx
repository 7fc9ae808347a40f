import { render } from 'preact';

render(
  <main>
    <h1>Flashgate</h1>
    <p>The API is at /graphql.</p>
  </main>,
  document.getElementById('page') as HTMLElement,
);
